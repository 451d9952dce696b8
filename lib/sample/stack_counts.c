#include "sample/stack_counts.h"

#include "base/text.h"
#include "binary/symbols.h"
#include "profile/jit_names.h"
#include "region/catalog.h"

enum { NO_STACK = UINT32_MAX };

struct call {
	uint32_t caller_stack, function;
};

// One of the pointers is set.
struct function_key {
	struct code_address start;
	const char *jit_name;
	const struct jit_code *jit;
};

// Nothing is deleted from the maps, so an entry's index is its number.
struct stack_counts {
	struct {
		struct function_key key;
		bool value;
	} * functions; // map
	struct {
		char *key;
		bool value;
	} * jit_names; // map
	struct {
		struct call key;
		uint64_t value;
	} * stacks; // map, to the samples
};

struct stack_counts *stack_counts_create(void)
{
	struct stack_counts *counts = NEW(struct stack_counts);
	sh_new_arena(counts->jit_names);
	return counts;
}

void stack_counts_destroy(struct stack_counts *counts)
{
	hmfree(counts->functions);
	shfree(counts->jit_names);
	hmfree(counts->stacks);
	free(counts);
}

static uint32_t number_of(struct stack_counts *counts, struct function_key key)
{
	hmput(counts->functions, key, true);
	return (uint32_t)hmgeti(counts->functions, key);
}

uint32_t stack_counts_function(struct stack_counts *counts, struct code_address start)
{
	return number_of(counts, (struct function_key){ .start = start });
}

// A name is taken at once where there is one, as the address may be other code's by the end.
uint32_t stack_counts_jit_function(struct stack_counts *counts, const struct jit_code *jit, uint64_t address)
{
	char *name = (char *)jit_code_name(jit, address, NULL);
	if (!name)
		return number_of(counts, (struct function_key){ .start.address = address, .jit = jit });
	ptrdiff_t index = shputi(counts->jit_names, name, true);
	return number_of(counts, (struct function_key){ .jit_name = counts->jit_names[index].key });
}

uint32_t stack_counts_stack(struct stack_counts *counts, const uint32_t *functions)
{
	uint32_t stack = NO_STACK;
	for (size_t i = arrlenu(functions); i--;) {
		struct call call = { stack, functions[i] };
		ptrdiff_t known = hmgeti(counts->stacks, call);
		if (known < 0)
			hmput(counts->stacks, call, 0);
		stack = (uint32_t)(known < 0 ? hmlen(counts->stacks) - 1 : known);
	}
	return stack;
}

void stack_counts_add(struct stack_counts *counts, uint32_t stack)
{
	counts->stacks[stack].value++;
}

static bool is_vdso(const char *path)
{
	return text_equal(path, "[vdso]");
}

static struct sampled_function describe_jit_code(struct function_key key)
{
	const char *name = key.jit_name ? key.jit_name : jit_code_name(key.jit, key.start.address, NULL);
	if (name)
		return (struct sampled_function){ .name = text_printable(name),
						  .file = text_copy(JIT_FILE),
						  .is_no_spec = true };
	name = jit_code_has_names(key.jit) ? MISSING_FROM_MAP : SAMPLED_WITHOUT_MAP;
	return (struct sampled_function){ .name = text_copy(name), .is_no_spec = true };
}

static struct sampled_function describe(struct function_key key)
{
	struct code_address start = key.start;
	struct binary *bin = start.binary;
	if (!bin)
		return describe_jit_code(key);
	struct sampled_function function = { .file = text_copy(bin->path), .is_no_spec = start.address == NO_FUNCTION };
	if (function.is_no_spec) {
		function.name = text_format("(unknown code in %s)", path_base(bin->path));
		return function;
	}
	binary_use_debug_symbols(bin);
	const struct symbol *symbol = binary_symbol_around(bin, start.address);
	function.name = catalog_spec_at(bin, symbol ? symbol->span.start : start.address);
	// -r looks in the vDSO only when it is named.
	if (symbol && is_vdso(bin->path))
		text_append(&function.name, "@%s", bin->path);
	return function;
}

// A name alone would stand for the functions of all those files.
static void qualify_shared_names(struct sampled_function *functions)
{
	struct {
		char *key;
		const char *value;
	} *homes = NULL; // map, to the only file that has the name, or to NULL
	sh_new_strdup(homes);
	FOR_EACH(function, functions) {
		if (function->is_no_spec)
			continue;
		ptrdiff_t at = shgeti(homes, function->name);
		if (at < 0)
			shput(homes, function->name, function->file);
		else if (homes[at].value && function->file && !text_equal(homes[at].value, function->file))
			homes[at].value = NULL;
	}
	FOR_EACH(function, functions) {
		SCOPED(free) char *qualifier = function->file ? text_format("@%s", path_base(function->file)) : NULL;
		if (qualifier && !function->is_no_spec && !shget(homes, function->name) &&
		    !text_ends(function->name, qualifier))
			text_append(&function->name, "%s", qualifier);
	}
	shfree(homes);
}

void stack_counts_finish(const struct stack_counts *counts, struct samples *samples)
{
	SCOPED(free) uint32_t *places = allocate(hmlenu(counts->functions) + 1, sizeof *places); // From 1.
	for (uint32_t last = 0; last < hmlenu(counts->stacks); last++) {
		struct sampled_stack stack = { .count = (double)counts->stacks[last].value };
		if (!counts->stacks[last].value)
			continue;
		for (uint32_t at = last; at != NO_STACK; at = counts->stacks[at].key.caller_stack) {
			uint32_t function = counts->stacks[at].key.function;
			if (!places[function]) {
				arrput(samples->functions, describe(counts->functions[function].key));
				places[function] = (uint32_t)arrlen(samples->functions);
			}
			INSERT(stack.frames, 0, places[function] - 1);
		}
		arrput(samples->stacks, stack);
	}
	qualify_shared_names(samples->functions);
	samples_settle(samples);
}
