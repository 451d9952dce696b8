#include "count/listing.h"

#include "base/text.h"
#include "binary/lines.h"
#include "binary/plt.h"
#include "count/simulation.h"
#include "region/catalog.h"
#include "simulate/cycles.h"

// Code that is rewritten has several instructions at one address.
struct listed_instruction {
	uint64_t address, target;
	const char *source; // Or NULL.
	uint32_t line, function;
	uint8_t size, flow, bytes[INSN_MAX_SIZE];
	bool is_branch;
};

// In the region that is being listed.
struct instruction_count {
	uint64_t runs, taken, steps;
	double *simulated; // Or NULL.
};

// The first of these have the numbers of the run's functions. Code that was made at run time goes by its names at the
// end, which may add more.
struct listed_function {
	struct counted_function facts;
	char *name; // Or NULL until it is needed.
	uint64_t address;
	uint32_t first, count; // Of its instructions.
	uint32_t stamp, index; // The latest region that had it, and its place among the functions of that.
};

struct listing {
	const struct path_table *paths;
	struct listed_function *functions;	 // array
	struct listed_instruction *instructions; // array, by function and then by address
	struct instruction_count *counts;	 // By instruction.
	uint32_t *members;			 // array: the instructions of each piece in turn
	uint32_t *first_members;		 // By a piece's first path: where its own begin there, plus 1.
	uint32_t *piece_stamps; // By the same: the latest region whose simulated costs were taken from it.
	uint32_t stamp;
	struct {
		char *key;
		uint32_t value;
	} * by_jit_name; // map
	struct {
		struct binary *key;
		struct code_pointer *value; // array
	} * pointers;			    // map
};

static uint32_t function_at_end(struct listing *listing, const struct code_piece *piece, uint64_t address)
{
	if (piece->binary)
		return piece->function;
	const char *name = functions_jit_name(piece->jit, address);
	if (shgeti(listing->by_jit_name, name) < 0) {
		shput(listing->by_jit_name, name, (uint32_t)arrlen(listing->functions));
		arrput(listing->functions, (struct listed_function){ .name = text_printable(name) });
	}
	uint32_t number = shget(listing->by_jit_name, name);
	uint64_t start = address, *known = &listing->functions[number].address;
	jit_code_name(piece->jit, address, &start);
	*known = *known && *known < start ? *known : start;
	return number;
}

struct occurrence {
	struct listed_instruction instruction;
	uint32_t member;
};

static void add_piece(struct listing *listing, const struct code_piece *piece, struct occurrence **all)
{
	struct insn insns[MAX_FRAGMENT_INSNS];
	piece_decode(piece, 0, piece->count, insns);
	listing->first_members[piece->first_path] = (uint32_t)arrlen(*all) + 1;
	for (const struct insn *insn = insns; insn < insns + piece->count; insn++) {
		struct occurrence made = { { .address = insn->address,
					     .target = insn->target,
					     .function = piece->stub_at && insn >= insns + piece->stub_at
								 ? piece->stub
								 : function_at_end(listing, piece, insn->address),
					     .size = insn->size,
					     .flow = (uint8_t)insn->flow,
					     .is_branch = insn_is_branch(insn) },
					   (uint32_t)arrlen(*all) };
		memcpy(made.instruction.bytes, insn->bytes, insn->size);
		listing->functions[made.instruction.function].count++;
		arrput(*all, made);
	}
}

static int compare_occurrences(const void *left, const void *right)
{
	const struct listed_instruction *a = &(*(const struct occurrence *const *)left)->instruction,
					*b = &(*(const struct occurrence *const *)right)->instruction;
	return a->address != b->address ? ORDER(a->address, b->address) : memcmp(a->bytes, b->bytes, sizeof a->bytes);
}

static void add_function(struct listing *listing, struct listed_function *function, const struct occurrence **own)
{
	size_t count = function->count;
	struct binary *bin = function->facts.binary;
	qsort(own, count, sizeof *own, compare_occurrences);
	function->first = (uint32_t)arrlen(listing->instructions);
	for (size_t i = 0; i < count; i++) {
		struct row row;
		if (!i || compare_occurrences(&own[i - 1], &own[i])) {
			arrput(listing->instructions, own[i]->instruction);
			if (bin && binary_row_at(bin, own[i]->instruction.address, &row) && row.line > 0) {
				arrlast(listing->instructions).source = row.file;
				arrlast(listing->instructions).line = (uint32_t)row.line;
			}
		}
		listing->members[own[i]->member] = (uint32_t)arrlen(listing->instructions) - 1;
	}
	function->count = (uint32_t)arrlen(listing->instructions) - function->first;
	if (bin && !function->facts.span.end && count)
		function->address = own[0]->instruction.address;
}

static void add_functions(struct listing *listing, const struct occurrence *all)
{
	SCOPED(free) const struct occurrence **by_function = allocate(arrlenu(all) + 1, sizeof *by_function);
	uint32_t end = 0;
	FOR_EACH(function, listing->functions)
		function->first = end += function->count;
	FOR_EACH(each, all)
		by_function[--listing->functions[each->instruction.function].first] = each;
	arrsetlen(listing->members, arrlenu(all));
	FOR_EACH(function, listing->functions)
		add_function(listing, function, by_function + function->first);
}

struct listing *listing_create(const struct path_table *paths, const struct sparse_counts *regions)
{
	struct listing *listing = NEW(struct listing);
	SCOPED(array_free) struct occurrence *all = NULL;
	listing->paths = paths;
	listing->first_members = allocate(arrlenu(paths->paths), sizeof(uint32_t));
	listing->piece_stamps = allocate(arrlenu(paths->paths), sizeof(uint32_t));
	sh_new_strdup(listing->by_jit_name);
	FOR_EACH(function, functions_list(paths->functions)) {
		if (function->jit_name)
			shput(listing->by_jit_name, function->jit_name, (uint32_t)arrlen(listing->functions));
		arrput(listing->functions,
		       ((struct listed_function){ .facts = *function, .address = function->span.start }));
	}
	FOR_EACH(counts, regions) {
		FOR_EACH_COUNT(index, counts) {
			const struct code_path *path = &paths->paths[index];
			if (path->is_counted && !listing->first_members[path->piece->first_path])
				add_piece(listing, path->piece, &all);
		}
	}
	add_functions(listing, all);
	listing->counts = allocate(arrlenu(listing->instructions) + 1, sizeof *listing->counts);
	return listing;
}

void listing_destroy(struct listing *listing)
{
	if (!listing)
		return;
	FOR_EACH(function, listing->functions)
		free(function->name);
	for (ptrdiff_t i = 0; i < hmlen(listing->pointers); i++)
		arrfree(listing->pointers[i].value);
	hmfree(listing->pointers);
	shfree(listing->by_jit_name);
	arrfree(listing->functions);
	arrfree(listing->instructions);
	arrfree(listing->members);
	free(listing->first_members);
	free(listing->piece_stamps);
	free(listing->counts);
	free(listing);
}

static char *name_of(struct listing *listing, const struct counted_function *function)
{
	struct binary *bin = function->binary;
	if (!bin)
		return text_printable(function->jit_name);
	if (!function->span.end)
		return text_format("(other code of %s)", path_base(bin->path));
	if (!function->is_stub)
		return catalog_spec_at(bin, function->span.start);
	if (hmgeti(listing->pointers, bin) < 0)
		hmput(listing->pointers, bin, binary_code_pointers(bin));
	return binary_plt_name(bin, hmget(listing->pointers, bin), function->span);
}

static struct code_function blank_function(struct listing *listing, struct listed_function *function)
{
	if (!function->name)
		function->name = name_of(listing, &function->facts);
	return (struct code_function){ .name = text_copy(function->name),
				       .file = function->facts.binary ? text_copy(function->facts.binary->path) : NULL,
				       .address = function->address };
}

static uint32_t source_index(struct code_function *function, const char *source)
{
	uint32_t index = 0;
	while (index < arrlenu(function->sources) && !text_equal(function->sources[index], source))
		index++;
	if (index == arrlenu(function->sources))
		arrput(function->sources, text_copy(source));
	return index;
}

// Takes over what the simulator has charged to the instruction, and adds what is the same for each of its runs.
static double *simulated_costs(struct code_function *function, const struct listed_instruction *listed,
			       const struct instruction_count *count)
{
	uint64_t fixed[SIM_EVENT_COUNT] = { 0 };
	struct insn insn;
	double *costs = count->simulated ? count->simulated : allocate(SIM_EVENT_COUNT, sizeof *costs);
	arch_decode(listed->bytes, listed->size, listed->address, &insn);
	cycles_add_fixed(&insn, count->runs, fixed);
	for (size_t i = 0; i < SIM_EVENT_COUNT; i++)
		function->simulated[i] += costs[i] += (double)fixed[i];
	return costs;
}

static void add_block(struct code_function *function, const struct listed_instruction *first,
		      const struct instruction_count *counts, size_t length, bool is_simulated)
{
	static const enum block_end ends[] = { [FLOW_JUMP] = BLOCK_JUMPS,
					       [FLOW_BRANCH] = BLOCK_BRANCHES,
					       [FLOW_INDIRECT_JUMP] = BLOCK_JUMPS_INDIRECTLY,
					       [FLOW_CALL] = BLOCK_CALLS,
					       [FLOW_INDIRECT_CALL] = BLOCK_CALLS_INDIRECTLY,
					       [FLOW_RETURN] = BLOCK_RETURNS,
					       [FLOW_HALT] = BLOCK_FALLS_THROUGH };
	const struct listed_instruction *last = &first[length - 1];
	struct code_block block = { .address = first->address,
				    .target = last->target,
				    .end = ends[last->flow],
				    .count = (double)counts->runs,
				    .taken = (double)counts[length - 1].taken };
	arrsetlen(block.instructions, length);
	for (size_t i = 0; i < length; i++) {
		struct code_instruction *instruction = &block.instructions[i];
		*instruction = (struct code_instruction){ .size = first[i].size,
							  .line = first[i].line,
							  .rep_steps = (double)counts[i].steps };
		memcpy(instruction->bytes, first[i].bytes, first[i].size);
		if (first[i].source)
			instruction->source = i && first[i].source == first[i - 1].source
						      ? instruction[-1].source
						      : source_index(function, first[i].source);
		if (is_simulated)
			instruction->simulated = simulated_costs(function, &first[i], &counts[i]);
		function->rep_steps += instruction->rep_steps;
	}
	function->instructions += block.count * (double)length;
	function->branches += last->is_branch ? block.count : 0;
	arrput(function->blocks, block);
}

// If an instruction ran as often as the one before it, then nothing jumped to it. Clears the function's counts.
static struct code_function list_function(struct listing *listing, struct listed_function *listed)
{
	struct code_function function = blank_function(listing, listed);
	const struct listed_instruction *code = listing->instructions + listed->first;
	struct instruction_count *counts = listing->counts + listed->first;
	for (size_t start = 0, end = 1; start < listed->count; start = end++) {
		if (!counts[start].runs && !counts[start].steps)
			continue;
		while (end < listed->count && !code[end - 1].is_branch && counts[end].runs == counts[start].runs &&
		       counts[end].runs && code[end].address == code[end - 1].address + code[end - 1].size)
			end++;
		add_block(&function, code + start, counts + start, end - start, listing->paths->caches.line);
	}
	memset(counts, 0, listed->count * sizeof *counts);
	return function;
}

static void count_path(struct listing *listing, const struct code_path *path, uint64_t count, uint32_t **functions)
{
	const uint32_t *members = &listing->members[listing->first_members[path->piece->first_path] - 1];
	for (size_t i = 0; i < path->path.length; i++) {
		struct instruction_count *each = &listing->counts[members[i]];
		struct listed_function *function = &listing->functions[listing->instructions[members[i]].function];
		*(path->are_steps ? &each->steps : &each->runs) += count;
		each->taken += path_taken(path) >> i & 1 ? count : 0;
		if (function->stamp != listing->stamp)
			arrput(*functions, listing->instructions[members[i]].function);
		function->stamp = listing->stamp;
	}
}

static void add_costs(struct listing *listing, const struct code_piece *piece, const struct sparse_counts *costs)
{
	const uint32_t *members = &listing->members[listing->first_members[piece->first_path] - 1];
	if (!piece->first_instruction || listing->piece_stamps[piece->first_path] == listing->stamp)
		return;
	listing->piece_stamps[piece->first_path] = listing->stamp;
	for (uint32_t i = 0; i < piece->count; i++) {
		const uint64_t *own = sparse_counts_find(costs, (piece->first_instruction + i) * COSTS_PER_INSTRUCTION);
		struct instruction_count *count = &listing->counts[members[i]];
		if (!own || (!count->runs && !count->steps))
			continue;
		if (!count->simulated)
			count->simulated = allocate(SIM_EVENT_COUNT, sizeof *count->simulated);
		for (size_t event = 0; event < SIM_EVENT_COUNT; event++)
			count->simulated[event] += (double)own[event];
	}
}

struct ranked_function {
	struct code_function function;
	uint32_t number;
};

static int compare_functions(const void *left, const void *right)
{
	const struct code_function *a = left, *b = right;
	return a->instructions != b->instructions ? ORDER(b->instructions, a->instructions)
	       : !text_equal(a->name, b->name)	  ? strcmp(a->name, b->name)
						  : ORDER(a->address, b->address);
}

static void note_binary(struct binary ***binaries, struct binary *bin)
{
	FOR_EACH(known, *binaries)
		if (*known == bin)
			return;
	arrput(*binaries, bin);
}

struct code_function *listing_functions(struct listing *listing, const struct sparse_counts *counts,
					const struct sparse_counts *costs, struct binary ***binaries)
{
	SCOPED(array_free) uint32_t *numbers = NULL;
	SCOPED(array_free) struct ranked_function *ranked = NULL;
	struct code_function *functions = NULL;
	listing->stamp++;
	FOR_EACH_COUNT(index, counts)
		if (listing->paths->paths[index].is_counted)
			count_path(listing, &listing->paths->paths[index], sparse_counts_get(counts, index), &numbers);
	if (costs->chunks)
		FOR_EACH_COUNT(index, counts)
			if (listing->paths->paths[index].is_counted)
				add_costs(listing, listing->paths->paths[index].piece, costs);
	FOR_EACH(number, numbers) {
		struct listed_function *listed = &listing->functions[*number];
		arrput(ranked, ((struct ranked_function){ list_function(listing, listed), *number }));
		if (listed->facts.binary)
			note_binary(binaries, listed->facts.binary);
	}
	SORT(ranked, compare_functions);
	FOR_EACH(each, ranked) {
		listing->functions[each->number].index = (uint32_t)arrlen(functions);
		arrput(functions, each->function);
	}
	return functions;
}

uint32_t listing_index_of(struct listing *listing, uint32_t function, struct code_function **functions)
{
	struct listed_function *listed = &listing->functions[function];
	if (listed->stamp != listing->stamp) {
		listed->stamp = listing->stamp;
		listed->index = (uint32_t)arrlen(*functions);
		arrput(*functions, blank_function(listing, listed));
	}
	return listed->index;
}
