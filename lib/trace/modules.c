#include "trace/modules.h"

#include "base/text.h"

enum { COMPARED_SIZE = 1024 };

#define FOR_EACH_MAPPING_IN(mapping, mappings, within)                                                                 \
	for (const struct mapping *mapping = (mappings) + mappings_from(mappings, (within).start);                     \
	     mapping < (mappings) + arrlen(mappings) && mapping->span.start < (within).end; mapping++)

struct search {
	struct module_cache *cache;
	struct task *task;
	const struct mapping *mappings; // array
	struct span *unclaimed;		// For each mapping, the part that belongs to no module so far.
	struct module **modules;
};

static struct span shifted(struct span span, uint64_t bias)
{
	return (struct span){ span.start + bias, span.end + bias };
}

static struct span common_part(struct span a, struct span b)
{
	return spans_overlap(a, b) ? (struct span){ GREATER(a.start, b.start), LESSER(a.end, b.end) }
				   : (struct span){ 0 };
}

static struct span code_in(const struct module *module, struct span span)
{
	span = common_part(span, module->span);
	if (!span.end)
		return span;
	FOR_EACH(segment, module->binary->segments)
		if (segment->executable && spans_overlap(shifted(segment->span, module->bias), span))
			return common_part(shifted(segment->span, module->bias), span);
	return (struct span){ 0 };
}

bool module_has_code_in(const struct module *module, struct span span)
{
	return code_in(module, span).end;
}

// False if the mapping has no byte of the segment.
static bool find_bias(const struct segment *segment, const struct mapping *mapping, uint64_t *out)
{
	*out = mapping->span.start - mapping->offset + segment->offset - segment->span.start;
	return spans_overlap(shifted(segment->span, *out), mapping->span);
}

static bool maps_segment(const struct mapping *mapping, const struct module *module, bool only_data)
{
	uint64_t bias;
	if (!file_ids_equal(mapping->file, module->file))
		return false;
	FOR_EACH(segment, module->binary->segments)
		if (!(only_data && segment->executable) && find_bias(segment, mapping, &bias) && bias == module->bias)
			return true;
	return false;
}

// Most bytes are enough, as there may be probes among them.
static bool holds_copy(struct task *task, const struct mapping *mapping, const struct module *module)
{
	struct span code = code_in(module, mapping->span);
	uint8_t bytes[COMPARED_SIZE];
	size_t size = LESSER(code.end - code.start, sizeof bytes), available, equal = 0;
	const uint8_t *original = size ? binary_code(module->binary, code.start - module->bias, &available) : NULL;
	if (!original || !mapping->executable || !task_read(task, code.start, bytes, size))
		return false;
	for (size_t i = 0; i < size; i++)
		equal += bytes[i] == original[i];
	return equal > size / 2;
}

bool module_is_mapped(const struct module *module, struct task *task, const struct mapping *mappings)
{
	if (module->is_executable || module->is_vdso || !mappings)
		return true;
	FOR_EACH_MAPPING_IN(mapping, mappings, module->span)
	if (maps_segment(mapping, module, false))
		return true;
	FOR_EACH_MAPPING_IN(mapping, mappings, module->span)
	if (!module->is_piece && !mapping->file.inode && holds_copy(task, mapping, module))
		return true;
	return false;
}

// The kernel merges a piece with the next that the program maps beside it.
static void claim(struct search *search, const struct module *module)
{
	FOR_EACH_MAPPING_IN(mapping, search->mappings, module->span)
	{
		struct span *rest = &search->unclaimed[mapping - search->mappings];
		if (!file_ids_equal(mapping->file, module->file) && !module_has_code_in(module, mapping->span))
			continue;
		if (module->is_piece && module->span.start <= rest->start)
			rest->start = GREATER(rest->start, module->span.end);
		else
			rest->end = module->is_piece ? LESSER(rest->end, module->span.start) : rest->start;
	}
}

static bool is_unclaimed(const struct search *search, const struct mapping *mapping)
{
	struct span rest = search->unclaimed[mapping - search->mappings];
	return rest.start < rest.end;
}

static void add(struct search *search, struct module module)
{
	claim(search, &module);
	size_t at = module.is_executable ? 0 : arrlenu(*search->modules);
	INSERT(*search->modules, at, module);
}

// Shared memory is seldom an ELF file, so it is only compared with those that are known.
static bool find_binary(const struct search *search, const struct mapping *mapping, struct module *module)
{
	module->file = mapping->file;
	if (text_equal(mapping->path, "[vdso]")) {
		module->is_vdso = true;
		return (module->binary = module_cache_vdso(search->cache, search->task, mapping->span));
	}
	if (*mapping->path != '/')
		return false;
	FOR_EACH(known, *search->modules)
		if (file_ids_equal(known->file, mapping->file) && !known->is_piece)
			return (module->binary = known->binary);
	return !mapping->shared && (module->binary = module_cache_open(search->cache, search->task, search->mappings,
								       mapping, &module->is_executable));
}

static bool has_data_mapped(const struct search *search, const struct module *module, const struct mapping *code)
{
	FOR_EACH_MAPPING_IN(mapping, search->mappings, module->span)
	if (mapping != code && maps_segment(mapping, module, true))
		return true;
	return false;
}

// A small static program may have no data in its file.
static bool is_whole_program(const struct module *module, const struct mapping *code)
{
	return module->is_executable && arrlen(module->binary->segments) <= 2 &&
	       span_holds(code->span, module->binary->entry + module->bias);
}

static void add_mapped_code(struct search *search, const struct mapping *mapping)
{
	struct module module = { .is_shared = mapping->shared };
	if (!find_binary(search, mapping, &module))
		return;
	FOR_EACH(segment, module.binary->segments) {
		if (!segment->executable || !find_bias(segment, mapping, &module.bias))
			continue;
		module.span = shifted(module.binary->image, module.bias);
		module.is_piece = !module.is_vdso && !is_whole_program(&module, mapping) &&
				  !has_data_mapped(search, &module, mapping);
		if (module.is_piece)
			module.span = search->unclaimed[mapping - search->mappings];
		module.is_executable &= !module.is_piece;
		add(search, module);
		return;
	}
}

// Programs copy their code to huge pages at the same address. The mapping beside those still names the file.
static void add_moved_code(struct search *search, const struct mapping *code, const struct mapping *neighbour)
{
	struct module module = { .is_shared = code->shared };
	if (neighbour->executable || !is_unclaimed(search, neighbour) || !find_binary(search, neighbour, &module))
		return;
	FOR_EACH(segment, module.binary->segments) {
		if (!find_bias(segment, neighbour, &module.bias))
			continue;
		module.span = shifted(module.binary->image, module.bias);
		if (holds_copy(search->task, code, &module)) {
			add(search, module);
			return;
		}
	}
}

void modules_add_new(struct module_cache *cache, struct task *task, const struct mapping *mappings,
		     struct module **modules)
{
	if (!mappings)
		return;
	SCOPED(free) struct span *unclaimed = allocate(arrlenu(mappings), sizeof *unclaimed);
	struct search search = { cache, task, mappings, unclaimed, modules };
	FOR_EACH(mapping, mappings)
		unclaimed[mapping - mappings] = mapping->span;
	FOR_EACH(module, *modules)
		claim(&search, module);
	FOR_EACH(mapping, mappings)
		if (mapping->executable && is_unclaimed(&search, mapping))
			add_mapped_code(&search, mapping);
	FOR_EACH(mapping, mappings) {
		if (mapping->executable && mapping > mappings && is_unclaimed(&search, mapping))
			add_moved_code(&search, mapping, mapping - 1);
		if (mapping->executable && mapping < &arrlast(mappings) && is_unclaimed(&search, mapping))
			add_moved_code(&search, mapping, mapping + 1);
	}
}
