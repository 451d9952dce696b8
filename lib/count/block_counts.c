#include "count/block_counts.h"

#include "base/text.h"
#include "binary/lines.h"
#include "binary/plt.h"
#include "binary/symbols.h"
#include "profile/jit_names.h"
#include "region/catalog.h"

// Code that is rewritten has several instructions at one address.
struct instruction_key {
	uint64_t address;
	struct binary *binary;
	const struct jit_code *jit; // For code without a binary.
	uint8_t size, bytes[INSN_MAX_SIZE];
};

struct instruction_count {
	struct instruction_key key;
	uint64_t runs, taken, steps;
	const char *jit_name; // Set at the end, for code without a binary.
};

struct block_counts {
	struct instruction_count **regions; // array of maps
	struct jit_code **jits;		    // array
};

struct block_counts *block_counts_create(void)
{
	return NEW(struct block_counts);
}

void block_counts_destroy(struct block_counts *block_counts)
{
	if (!block_counts)
		return;
	FOR_EACH(map, block_counts->regions)
		hmfree(*map);
	arrfree(block_counts->regions);
	FOR_EACH(jit, block_counts->jits)
		jit_code_destroy(*jit);
	arrfree(block_counts->jits);
	free(block_counts);
}

struct jit_code *block_counts_add_process(struct block_counts *block_counts, pid_t pid)
{
	arrput(block_counts->jits, jit_code_create(pid));
	return arrlast(block_counts->jits);
}

static struct instruction_count *count_of(struct block_counts *block_counts, uint32_t region,
					  struct instruction_key key)
{
	while (arrlenu(block_counts->regions) <= region)
		arrput(block_counts->regions, NULL);
	struct instruction_count *count = hmgetp_null(block_counts->regions[region], key);
	if (count)
		return count;
	hmputs(block_counts->regions[region], ((struct instruction_count){ .key = key }));
	return hmgetp(block_counts->regions[region], key);
}

void block_counts_add(struct block_counts *block_counts, const uint32_t *regions, const struct fragment *fragment,
		      struct fragment_path path, uint64_t count, uint64_t work[WORK_COUNT])
{
	struct insn insns[MAX_FRAGMENT_INSNS];
	fragment_decode(fragment, path.length, insns);
	work[path.are_steps ? WORK_REP_STEPS : WORK_INSTRUCTIONS] += path.are_steps ? count : count * path.length;
	for (size_t i = path.are_steps ? path.length - 1U : 0; i < path.length; i++) {
		struct instruction_key key = {
			insns[i].address - fragment->bias, fragment->binary, fragment->jit, insns[i].size, { 0 }
		};
		memcpy(key.bytes, insns[i].bytes, insns[i].size);
		work[WORK_BRANCHES] += insn_is_branch(&insns[i]) ? count : 0;
		FOR_EACH(region, regions) {
			struct instruction_count *each = count_of(block_counts, *region, key);
			*(path.are_steps ? &each->steps : &each->runs) += count;
			each->taken += path.taken && i + 1 == path.length ? count : 0;
		}
	}
}

static int compare_instructions(const void *left, const void *right)
{
	const struct instruction_count *first = left, *second = right;
	const struct instruction_key *a = &first->key, *b = &second->key;
	if (a->binary != b->binary)
		return ORDER((uintptr_t)a->binary, (uintptr_t)b->binary);
	if (!a->binary && !text_equal(first->jit_name, second->jit_name))
		return strcmp(first->jit_name, second->jit_name);
	return a->address != b->address ? ORDER(a->address, b->address) : memcmp(a->bytes, b->bytes, sizeof a->bytes);
}

static int compare_functions(const void *left, const void *right)
{
	const struct code_function *a = left, *b = right;
	return a->instructions != b->instructions ? ORDER(b->instructions, a->instructions) : strcmp(a->name, b->name);
}

static void add_line(struct code_function *function, struct binary *bin, uint64_t address, struct code_instruction *to)
{
	struct row row;
	if (!bin || !binary_row_at(bin, address, &row) || row.line <= 0)
		return;
	while (to->source < arrlenu(function->sources) && !text_equal(function->sources[to->source], row.file))
		to->source++;
	if (to->source == arrlenu(function->sources))
		arrput(function->sources, text_copy(row.file));
	to->line = (uint32_t)row.line;
}

// If an instruction ran as often as the one before it, then nothing jumped to it. `*end` is that of the last block.
static void add_instruction(struct code_function *function, const struct instruction_count *count, uint64_t *end)
{
	static const enum block_end ends[] = { [FLOW_JUMP] = BLOCK_JUMPS,
					       [FLOW_BRANCH] = BLOCK_BRANCHES,
					       [FLOW_INDIRECT_JUMP] = BLOCK_JUMPS_INDIRECTLY,
					       [FLOW_CALL] = BLOCK_CALLS,
					       [FLOW_INDIRECT_CALL] = BLOCK_CALLS_INDIRECTLY,
					       [FLOW_RETURN] = BLOCK_RETURNS,
					       [FLOW_HALT] = BLOCK_FALLS_THROUGH };
	const struct instruction_key *key = &count->key;
	struct code_instruction instruction = { .size = key->size, .rep_steps = (double)count->steps };
	struct insn insn;
	arch_decode(key->bytes, key->size, key->address, &insn);
	memcpy(instruction.bytes, key->bytes, key->size);
	add_line(function, key->binary, key->address, &instruction);
	if (!function->blocks || *end != key->address || arrlast(function->blocks).end != BLOCK_FALLS_THROUGH ||
	    arrlast(function->blocks).count != (double)count->runs)
		arrput(function->blocks,
		       ((struct code_block){ .address = key->address, .count = (double)count->runs }));
	struct code_block *block = &arrlast(function->blocks);
	arrput(block->instructions, instruction);
	block->end = ends[insn.flow];
	block->target = insn.target;
	block->taken = (double)count->taken;
	function->instructions += block->count;
	function->branches += insn_is_branch(&insn) ? block->count : 0;
	function->rep_steps += instruction.rep_steps;
	*end = key->address + key->size;
}

// Code that neither symbols nor unwind tables describe is one function for each file.
static struct span function_span(const struct instruction_key *key)
{
	struct span span;
	return key->binary && (binary_plt_stub(key->binary, key->address, &span) ||
			       binary_function_around(key->binary, key->address, &span))
		       ? span
		       : (struct span){ 0 };
}

static struct code_function function_for(const struct instruction_count *count, struct span span,
					 const struct code_pointer *pointers)
{
	const struct instruction_key *key = &count->key;
	struct code_function function = { .file = key->binary ? text_copy(key->binary->path) : NULL,
					  .address = span.end ? span.start : key->address };
	if (key->jit)
		jit_code_name(key->jit, key->address, &function.address);
	if (!key->binary)
		function.name = text_printable(count->jit_name);
	else if (!span.end)
		function.name = text_format("(other code of %s)", path_base(key->binary->path));
	else if (binary_plt_stub(key->binary, key->address, &span))
		function.name = binary_plt_name(key->binary, pointers, span);
	else
		function.name = catalog_spec_at(key->binary, span.start);
	return function;
}

static void note_binary(struct binary ***binaries, struct binary *bin)
{
	FOR_EACH(known, *binaries)
		if (*known == bin)
			return;
	binary_use_debug_symbols(bin);
	arrput(*binaries, bin);
}

static const char *jit_name_of(const struct instruction_key *key)
{
	const char *name = jit_code_name(key->jit, key->address, NULL);
	return name ? name : jit_code_has_names(key->jit) ? MISSING_FROM_MAP : COUNTED_WITHOUT_MAP;
}

// An array by file or JIT name, and then by address. What several processes ran under one name is summed.
static struct instruction_count *sorted_counts(const struct instruction_count *map)
{
	SCOPED(array_free) struct instruction_count *all = NULL;
	struct instruction_count *counts = NULL;
	for (ptrdiff_t i = 0; i < hmlen(map); i++) {
		arrput(all, map[i]);
		arrlast(all).jit_name = map[i].key.binary ? NULL : jit_name_of(&map[i].key);
	}
	SORT(all, compare_instructions);
	FOR_EACH(count, all) {
		if (!counts || compare_instructions(&arrlast(counts), count)) {
			arrput(counts, *count);
			continue;
		}
		arrlast(counts).runs += count->runs;
		arrlast(counts).taken += count->taken;
		arrlast(counts).steps += count->steps;
	}
	return counts;
}

struct code_function *block_counts_functions(struct block_counts *block_counts, uint32_t region,
					     struct binary ***binaries)
{
	struct instruction_count *map = region < arrlenu(block_counts->regions) ? block_counts->regions[region] : NULL;
	SCOPED(array_free) struct instruction_count *counts = sorted_counts(map);
	SCOPED(array_free) struct code_pointer *pointers = NULL;
	struct code_function *functions = NULL;
	struct span span = { 0 };
	size_t current = 0, other = SIZE_MAX;
	uint64_t end = 0;
	FOR_EACH(count, counts) {
		// Each name of JIT code is taken as a file that has no symbols.
		bool in_new_file = count == counts || count[-1].key.binary != count->key.binary ||
				   (count->jit_name && !text_equal(count[-1].jit_name, count->jit_name));
		if (in_new_file && count->key.binary) {
			note_binary(binaries, count->key.binary);
			arrfree(pointers);
			pointers = binary_code_pointers(count->key.binary);
		}
		if (in_new_file || !span_holds(span, count->key.address)) {
			span = function_span(&count->key);
			other = in_new_file ? SIZE_MAX : other;
			current = span.end || other == SIZE_MAX ? arrlenu(functions) : other;
			other = span.end ? other : current;
		}
		if (current == arrlenu(functions))
			arrput(functions, function_for(count, span, pointers));
		add_instruction(&functions[current], count, &end);
	}
	SORT(functions, compare_functions);
	return functions;
}
