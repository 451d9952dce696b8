#include "count/listing.h"

#include "base/clock.h"
#include "base/text.h"
#include "binary/lines.h"
#include "binary/plt.h"
#include "count/simulation.h"
#include "region/catalog.h"
#include "simulate/cycles.h"

// Code that is rewritten has several instructions at one address.
struct listed_instruction {
	uint64_t address;
	const uint8_t *bytes; // Its piece's.
	const char *source;   // Or NULL.
	uint32_t line, function;
	uint8_t size;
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
	struct function_sums {
		uint64_t instructions, branches, rep_steps;
	} sums; // In the region that is being listed.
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
	bool has_blocks;
	struct {
		char *key;
		uint32_t value;
	} * by_jit_name; // map
	struct {
		struct binary *key;
		struct code_pointer *value; // array
	} * pointers;			    // map
};

static uint32_t function_at_end(struct listing *listing, const struct jit_code *jit, uint64_t address)
{
	const char *name = functions_jit_name(jit, address);
	if (shgeti(listing->by_jit_name, name) < 0) {
		shput(listing->by_jit_name, name, (uint32_t)arrlen(listing->functions));
		arrput(listing->functions, (struct listed_function){ .name = text_printable(name) });
	}
	uint32_t number = shget(listing->by_jit_name, name);
	uint64_t start = address, *known = &listing->functions[number].address;
	jit_code_name(jit, address, &start);
	*known = *known && *known < start ? *known : start;
	return number;
}

// An instruction of a piece. The same may be in several.
struct occurrence {
	uint64_t address;
	const uint8_t *bytes;
	uint32_t member;
	uint8_t size;
	bool is_branch;
};

// The instructions of a piece that lie in one function, and follow each other there.
struct part {
	const struct code_piece *piece;
	uint64_t address; // The piece's.
	uint32_t function;
	uint8_t first, end;
};

static void add_parts(struct listing *listing, const struct code_piece *piece, struct part **parts)
{
	struct insn insns[MAX_FRAGMENT_INSNS];
	listing->first_members[piece->first_path] = (uint32_t)arrlen(listing->members) + 1;
	(void)arraddnptr(listing->members, piece->count);
	bool is_generated = !piece->binary;
	if (is_generated)
		piece_decode(piece, 0, piece->count, insns);
	for (uint8_t i = 0; i < piece->count; i++) {
		uint32_t function = is_generated ? function_at_end(listing, piece->jit, insns[i].address)
				    : piece->stub_at && i >= piece->stub_at ? piece->stub
									    : piece->function;
		if (!i || arrlast(*parts).function != function)
			arrput(*parts, ((struct part){ piece, piece->address, function, i, i }));
		arrlast(*parts).end++;
	}
}

static int compare_parts(const void *left, const void *right)
{
	const struct part *a = left, *b = right;
	return a->function != b->function ? ORDER(a->function, b->function) : ORDER(a->address, b->address);
}

static void add_occurrences(const struct listing *listing, const struct part *part, struct occurrence **own)
{
	struct insn insns[MAX_FRAGMENT_INSNS];
	const uint8_t *bytes = part->piece->bytes;
	uint32_t first_member = listing->first_members[part->piece->first_path] - 1;
	piece_decode(part->piece, 0, part->end, insns);
	for (uint32_t i = 0; i < part->end; bytes += insns[i++].size)
		if (i >= part->first)
			arrput(*own, ((struct occurrence){ insns[i].address, bytes, first_member + i, insns[i].size,
							   insn_is_branch(&insns[i]) }));
}

static int compare_occurrences(const void *left, const void *right)
{
	const struct occurrence *a = left, *b = right;
	return a->address != b->address ? ORDER(a->address, b->address)
					: memcmp(a->bytes, b->bytes, LESSER(a->size, b->size));
}

static bool is_sorted(const struct occurrence *own)
{
	for (size_t i = 1; i < arrlenu(own); i++)
		if (own[i - 1].address >= own[i].address)
			return false;
	return true;
}

static void add_function(struct listing *listing, uint32_t number, struct occurrence *own)
{
	struct listed_function *function = &listing->functions[number];
	struct binary *bin = function->facts.binary;
	if (!is_sorted(own))
		SORT(own, compare_occurrences);
	function->first = (uint32_t)arrlen(listing->instructions);
	FOR_EACH(each, own) {
		struct row row;
		if (each == own || compare_occurrences(each - 1, each)) {
			bool has_line = bin && binary_row_at(bin, each->address, &row) && row.line > 0;
			arrput(listing->instructions,
			       ((struct listed_instruction){ each->address, each->bytes, has_line ? row.file : NULL,
							     has_line ? (uint32_t)row.line : 0, number, each->size,
							     each->is_branch }));
		}
		listing->members[each->member] = (uint32_t)arrlen(listing->instructions) - 1;
	}
	function->count = (uint32_t)arrlen(listing->instructions) - function->first;
	if (bin && !function->facts.span.end)
		function->address = own->address;
}

// One function at a time, so that its occurrences stay in the cache.
static void add_functions(struct listing *listing, struct part *parts)
{
	SCOPED(array_free) struct occurrence *own = NULL;
	SORT(parts, compare_parts);
	arrsetcap(listing->instructions, arrlenu(listing->members));
	FOR_EACH(part, parts) {
		add_occurrences(listing, part, &own);
		if (part != &arrlast(parts) && part[1].function == part->function)
			continue;
		add_function(listing, part->function, own);
		CLEAR(own);
	}
}

struct listing *listing_create(const struct path_table *paths, const struct sparse_counts *regions, bool has_blocks)
{
	struct listing *listing = NEW(struct listing);
	SCOPED(array_free) struct part *parts = NULL;
	listing->paths = paths;
	listing->has_blocks = has_blocks;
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
			if (has_blocks && path->is_counted && !listing->first_members[path->piece->first_path])
				add_parts(listing, path->piece, &parts);
		}
	}
	add_functions(listing, parts);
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
	struct insn last;
	arch_decode(first[length - 1].bytes, first[length - 1].size, first[length - 1].address, &last);
	struct code_block block = { .address = first->address,
				    .target = last.target,
				    .end = ends[last.flow],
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
	}
	arrput(function->blocks, block);
}

// If an instruction ran as often as the one before it, then nothing jumped to it. Clears the function's counts.
static struct code_function list_function(struct listing *listing, struct listed_function *listed)
{
	struct code_function function = blank_function(listing, listed);
	function.instructions = (double)listed->sums.instructions;
	function.branches = (double)listed->sums.branches;
	function.rep_steps = (double)listed->sums.rep_steps;
	if (!listed->count)
		return function;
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

// Adds it to the array *functions, if it is new in the region.
static struct function_sums *sums_of(struct listing *listing, uint32_t number, uint32_t **functions)
{
	struct listed_function *function = &listing->functions[number];
	if (function->stamp != listing->stamp) {
		arrput(*functions, number);
		function->stamp = listing->stamp;
		function->sums = (struct function_sums){ 0 };
	}
	return &function->sums;
}

static void count_instructions(struct listing *listing, const struct code_path *path, uint64_t count,
			       uint32_t **functions)
{
	const uint32_t *members = &listing->members[listing->first_members[path->piece->first_path] - 1];
	uint64_t runs = path->are_steps ? 0 : count, taken = path_taken(path);
	for (size_t i = 0; i < path->path.length; i++) {
		const struct listed_instruction *instruction = &listing->instructions[members[i]];
		struct instruction_count *each = &listing->counts[members[i]];
		struct function_sums *sums = sums_of(listing, instruction->function, functions);
		each->runs += runs;
		each->steps += count - runs;
		each->taken += taken >> i & 1 ? count : 0;
		sums->instructions += runs;
		sums->branches += instruction->is_branch ? runs : 0;
		sums->rep_steps += count - runs;
	}
}

// Without blocks, the instructions need not be looked at. Only the last of a stub is a branch.
static void count_path(struct listing *listing, uint32_t index, uint64_t count, uint32_t **functions)
{
	const struct code_path *path = &listing->paths->paths[index];
	const struct code_piece *piece = path->piece;
	if (listing->has_blocks) {
		count_instructions(listing, path, count, functions);
		return;
	}
	uint64_t work = listing->paths->digests[index].work,
		 in_stub = piece->stub_at ? excess(path->path.length, piece->stub_at) : 0;
	uint64_t stub_branches = in_stub && path->path.length == piece->count;
	struct function_sums *sums = sums_of(listing, piece->function, functions);
	sums->instructions += count * ((uint32_t)work - in_stub);
	sums->branches += count * ((work >> 32) - stub_branches);
	sums->rep_steps += path->are_steps ? count : 0;
	if (!in_stub)
		return;
	sums = sums_of(listing, piece->stub, functions);
	sums->instructions += count * in_stub;
	sums->branches += count * stub_branches;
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
			count_path(listing, index, sparse_counts_get(counts, index), &numbers);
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
