// Programs and their tables.
#include "fuzz.h"

#include "binary/gopclntab.h"
#include "binary/lines.h"
#include "binary/plt.h"
#include "binary/source_frames.h"
#include "binary/symbols.h"
#include "region/catalog.h"
#include "region/explain.h"
#include "region/regions.h"
#include "region/resolve.h"
#include "region/values.h"
#include "region/window_cache.h"

void fuzz_gopclntab(const uint8_t *data, size_t size)
{
	SCOPED(array_free) struct symbol *symbols = NULL;
	struct span extent;
	if (gopclntab_extent(data, size, &extent, &(bool){ false }))
		REQUIRE(extent.start < extent.end);
	gopclntab_read(data, size, 0x401000, &symbols);
	FOR_EACH(symbol, symbols) {
		REQUIRE(symbol->span.start < symbol->span.end);
		REQUIRE(*symbol->name.raw && strlen(symbol->name.raw) < size);
	}
}

// What the probes, the block counts and the sampler ask about an address.
static void ask_about(struct binary *bin, const struct code_pointer *pointers, uint64_t address)
{
	SCOPED(array_free) struct landing_pad *pads = NULL;
	struct span span;
	struct row row;
	free(catalog_spec_at(bin, address));
	source_frames_free(binary_source_frames(bin, address));
	binary_frame_rule(bin, address);
	binary_landing_pads(bin, address, &pads);
	if (binary_row_at(bin, address, &row))
		REQUIRE(row.file);
	if (binary_plt_stub(bin, address, &span))
		free(binary_plt_name(bin, pointers, span));
}

static const struct value_options *wanted_values(void)
{
	static const char *const texts[] = {
		"caller",	   "arg1", "retval.y", "log2(n)", "pool", "req->next->wide", "str(hidden->name)",
		"arg0->grid[1][2]"
	};
	static struct value_options wanted = { .slowest = 1 };
	for (size_t i = arrlenu(wanted.options); i < COUNT_OF(texts); i++)
		arrput(wanted.options, ((struct value_option){ i ? VALUE_SHOW : VALUE_BY, texts[i] }));
	return &wanted;
}

static void resolve(struct binary *bin)
{
	static const char *const specs[] = { "*",
					     "main",
					     "absent",
					     "inlined.c:20-30",
					     "inlined.c:44-50",
					     "shapes.cc:20-40",
					     "plugin*@fuzzed",
					     "0x1140",
					     "0x1140-0x1160",
					     "plugin_work@V_1" };
	SCOPED(region_set_destroy) struct region_set *set = region_set_create();
	SCOPED(array_free) uint64_t *sites = NULL;
	for (size_t i = 0; i < COUNT_OF(specs); i++)
		REQUIRE(!region_set_add(set, specs[i], NULL));
	REQUIRE(!values_want(set, wanted_values()));
	struct site_plan *plan = region_set_plan(set, bin, ROLE_PROGRAM);
	refused(values_check(set, true));
	FOR_EACH(request, set->requests)
		if (!request->found)
			refused(region_set_explain(set, request));
	for (ptrdiff_t i = 0; i < hmlen(plan->sites); i++)
		arrput(sites, plan->sites[i].key);
	const struct window_plan *windows = window_cache_plan(
		plan->windows, &(struct window_request){ .sites = sites, .site_count = arrlenu(sites) });
	REQUIRE(arrlen(windows->insns) + arrlen(windows->refusals) >= arrlen(sites));
}

void fuzz_elf(const uint8_t *data, size_t size)
{
	SCOPED(binary_close) struct binary *bin = NULL;
	if (refused(binary_from_memory("/absent/fuzzed", memcpy(allocate(size, 1), data, size), size, &bin)))
		return;
	resolve(bin);
	catalog_free(catalog_create(bin, NULL));
	binary_imports(bin);
	binary_variable(bin, "pool", &(uint64_t){ 0 });
	SCOPED(array_free) struct code_pointer *pointers = binary_code_pointers(bin);
	FOR_EACH(segment, bin->segments)
		for (uint64_t i = 0; segment->executable && i < 32; i++)
			ask_about(bin, pointers, segment->span.start + i * i * 4);
}

// Changes a few bytes of one section, or of the headers, and moves nothing.
size_t mutate_elf(uint8_t *data, size_t size, size_t room, unsigned short seed[3])
{
	Elf64_Ehdr file;
	Elf64_Shdr section = { 0 };
	if (size < sizeof file || !pick(seed, 100))
		return LLVMFuzzerMutate(data, size, room);
	memcpy(&file, data, sizeof file);
	size_t at = file.e_shoff + pick(seed, file.e_shnum + 1U) * sizeof section, way = pick(seed, 10);
	if (at <= size - sizeof section)
		memcpy(&section, data + at, sizeof section);
	size_t start = way == 0 ? 0 : way == 1 ? at : section.sh_offset;
	size_t length = way == 0   ? sizeof file + file.e_phnum * sizeof(Elf64_Phdr)
			: way == 1 ? sizeof section
				   : section.sh_size;
	for (size_t changes = 1 + pick(seed, 4); changes && start < size && length; changes--) {
		size_t offset = start + pick(seed, LESSER(length, size - start));
		size_t width = (size_t)1 << pick(seed, 4);
		width = LESSER(width, size - offset);
		if (pick(seed, 4))
			LLVMFuzzerMutate(data + offset, width, width);
		else
			memset(data + offset, pick(seed, 2) ? 0xff : 0, width);
	}
	return size;
}
