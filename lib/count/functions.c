#include "count/functions.h"

#include "base/address_map.h"
#include "base/text.h"
#include "binary/cold_parts.h"
#include "binary/frames.h"
#include "binary/plt.h"
#include "binary/symbols.h"
#include "profile/jit_names.h"

struct known_file {
	struct binary *binary;
	struct span stubs, latest_frame;
	struct address_map by_start; // 1 more than each function's number.
};

struct function_table {
	struct counted_function *functions; // array
	struct known_file *files;	    // array, the latest used first
	struct {
		char *key; // The function's own.
		uint32_t value;
	} * by_jit_name; // map
};

struct function_table *functions_create(void)
{
	return NEW(struct function_table);
}

void functions_destroy(struct function_table *table)
{
	FOR_EACH(function, table->functions)
		free(function->jit_name);
	FOR_EACH(file, table->files)
		address_map_clear(&file->by_start);
	arrfree(table->functions);
	arrfree(table->files);
	shfree(table->by_jit_name);
	free(table);
}

static struct known_file *file_of(struct function_table *table, struct binary *bin)
{
	size_t at = 0;
	while (at < arrlenu(table->files) && table->files[at].binary != bin)
		at++;
	if (at == arrlenu(table->files)) {
		binary_use_debug_symbols(bin);
		arrput(table->files, ((struct known_file){ .binary = bin, .stubs = binary_plt_span(bin) }));
	}
	if (at) {
		struct known_file file = table->files[at];
		table->files[at] = table->files[0];
		table->files[0] = file;
	}
	return table->files;
}

// As binary_function_around. Reading the unwind tables takes longer than translating a fragment.
static struct span function_around(struct known_file *file, const struct symbol *symbol, uint64_t address)
{
	if (!symbol && !span_holds(file->latest_frame, address) &&
	    !binary_frame_span(file->binary, address, &file->latest_frame))
		file->latest_frame = (struct span){ 0 };
	return symbol ? symbol->span : file->latest_frame;
}

static struct function_place look_up(struct function_table *table, struct known_file *file, uint64_t address)
{
	struct counted_function function = { .binary = file->binary };
	function.is_stub = span_holds(file->stubs, address) && binary_plt_stub(file->binary, address, &function.span);
	const struct symbol *symbol = function.is_stub ? NULL : binary_symbol_around(file->binary, address);
	if (!function.is_stub)
		function.span = function_around(file, symbol, address);
	struct span own = function.span;
	struct symbol *const *owners =
		symbol && name_piece(&symbol->name) == PIECE_COLD ? binary_owners_of(file->binary, symbol) : NULL;
	if (arrlen(owners)) // Its cold part is part of a function.
		function.span = owners[0]->span;
	uint64_t key = function.span.end ? function.span.start : UINT64_MAX;
	uintptr_t number = (uintptr_t)address_map_get(&file->by_start, key);
	if (!number) {
		arrput(table->functions, function);
		address_map_add(&file->by_start, key, (void *)(number = arrlenu(table->functions)));
	}
	if (span_holds(own, address))
		return (struct function_place){ (uint32_t)number - 1, own, address == function.span.start };
	uint64_t end = binary_next_frame_start(file->binary, address);
	return (struct function_place){ (uint32_t)number - 1, { address, GREATER(end, address + 1) }, false };
}

const char *functions_jit_name(const struct jit_code *jit, uint64_t address)
{
	const char *name = jit_code_name(jit, address, NULL);
	return name ? name : jit_code_has_names(jit) ? MISSING_FROM_MAP : COUNTED_WITHOUT_MAP;
}

static struct function_place find_generated(struct function_table *table, const struct jit_code *jit, uint64_t address)
{
	const char *name = functions_jit_name(jit, address);
	uint64_t start = 0;
	jit_code_name(jit, address, &start);
	if (shgeti(table->by_jit_name, name) < 0) {
		arrput(table->functions, ((struct counted_function){ .jit_name = text_copy(name) }));
		shput(table->by_jit_name, arrlast(table->functions).jit_name, (uint32_t)arrlen(table->functions) - 1);
	}
	return (struct function_place){ shget(table->by_jit_name, name), { 0, UINT64_MAX }, start == address };
}

struct function_place functions_find(struct function_table *table, struct binary *bin, const struct jit_code *jit,
				     uint64_t address)
{
	if (!bin)
		return find_generated(table, jit, address);
	return look_up(table, file_of(table, bin), address);
}

struct span functions_stubs(struct function_table *table, struct binary *bin)
{
	return file_of(table, bin)->stubs;
}

const struct counted_function *functions_list(const struct function_table *table)
{
	return table->functions;
}
