// Sums of counted code. Where a block ends depends on the jumps that a run happened to take, so blocks are taken apart,
// summed instruction by instruction, and put together again.
#include "profile/code_merge.h"

#include "base/text.h"

struct piece {
	struct code_block block; // As if the instruction were one by itself; it has no array.
	struct code_instruction instruction;
	bool is_first;
};

static void add_pieces(struct piece **pieces, const struct code_function *function, const uint32_t *sources)
{
	FOR_EACH(block, function->blocks) {
		uint64_t address = block->address;
		FOR_EACH(instruction, block->instructions) {
			struct piece piece = { { .count = block->count }, *instruction, address == block->address };
			if (instruction == &arrlast(block->instructions))
				piece.block = *block;
			piece.block.address = address;
			piece.block.instructions = NULL;
			if (sources && instruction->line)
				piece.instruction.source = sources[instruction->source];
			arrput(*pieces, piece);
			address += instruction->size;
		}
	}
}

static int compare_pieces(const void *left, const void *right)
{
	const struct piece *a = left, *b = right;
	if (a->block.address != b->block.address)
		return ORDER(a->block.address, b->block.address);
	if (a->instruction.size != b->instruction.size)
		return ORDER(a->instruction.size, b->instruction.size);
	return memcmp(a->instruction.bytes, b->instruction.bytes, a->instruction.size);
}

static void add_simulated(struct code_instruction *into, const double *counts)
{
	if (counts && !into->simulated)
		into->simulated = allocate(SIM_EVENT_COUNT, sizeof *counts);
	for (size_t i = 0; counts && i < SIM_EVENT_COUNT; i++)
		into->simulated[i] += counts[i];
}

static void add_piece(struct piece *into, const struct piece *from)
{
	into->is_first |= from->is_first;
	into->block.count += from->block.count;
	into->block.taken += from->block.taken;
	into->instruction.rep_steps += from->instruction.rep_steps;
	add_simulated(&into->instruction, from->instruction.simulated);
	if (from->block.end != BLOCK_FALLS_THROUGH) {
		into->block.end = from->block.end;
		into->block.target = from->block.target;
	}
}

static struct code_block *blocks_of(const struct piece *sorted)
{
	struct code_block *blocks = NULL;
	uint64_t end = 0;
	for (size_t i = 0; i < arrlenu(sorted);) {
		struct piece piece = sorted[i++];
		add_simulated(&piece.instruction, TAKE(piece.instruction.simulated));
		for (; i < arrlenu(sorted) && !compare_pieces(&piece, &sorted[i]); i++)
			add_piece(&piece, &sorted[i]);
		struct code_block *last = blocks ? &arrlast(blocks) : NULL;
		if (last && !piece.is_first && last->end == BLOCK_FALLS_THROUGH && end == piece.block.address &&
		    last->count == piece.block.count) {
			last->end = piece.block.end;
			last->target = piece.block.target;
			last->taken = piece.block.taken;
		} else {
			arrput(blocks, piece.block);
		}
		arrput(arrlast(blocks).instructions, piece.instruction);
		end = piece.block.address + piece.instruction.size;
	}
	return blocks;
}

static uint32_t source_index(struct code_function *function, const char *path)
{
	FOR_EACH(source, function->sources)
		if (text_equal(*source, path))
			return (uint32_t)(source - function->sources);
	arrput(function->sources, text_copy(path));
	return (uint32_t)arrlen(function->sources) - 1;
}

static void merge_function(struct code_function *into, const struct code_function *from)
{
	SCOPED(array_free) struct piece *pieces = NULL;
	SCOPED(array_free) uint32_t *sources = NULL;
	FOR_EACH(source, from->sources)
		arrput(sources, source_index(into, *source));
	add_pieces(&pieces, into, NULL);
	add_pieces(&pieces, from, sources);
	SORT(pieces, compare_pieces);
	struct code_block *blocks = blocks_of(pieces);
	code_blocks_free(into->blocks);
	into->blocks = blocks;
	into->instructions += from->instructions;
	into->branches += from->branches;
	into->rep_steps += from->rep_steps;
	into->calls += from->calls;
	into->inclusive += from->inclusive;
	for (size_t i = 0; i < SIM_EVENT_COUNT; i++)
		into->simulated[i] += from->simulated[i];
}

static char *identity_of(const struct code_function *function)
{
	return text_format("%jx %s\n%s", (uintmax_t)function->address, function->name,
			   function->file ? function->file : "");
}

// Returns an array that says where each function of `from` went.
static uint32_t *merge_functions(struct code_function **into, const struct code_function *from)
{
	struct {
		char *key;
		ptrdiff_t value;
	} *places = NULL;
	uint32_t *moves = NULL;
	sh_new_arena(places);
	shdefault(places, -1);
	FOR_EACH(function, *into) {
		SCOPED(free) char *key = identity_of(function);
		shput(places, key, function - *into);
	}
	FOR_EACH(function, from) {
		SCOPED(free) char *key = identity_of(function);
		ptrdiff_t place = shget(places, key);
		if (place < 0 || !*into) {
			place = arrlen(*into);
			arrput(*into, ((struct code_function){ .name = text_copy(function->name),
							       .file = text_copy(function->file),
							       .address = function->address }));
		}
		merge_function(*into + place, function);
		arrput(moves, (uint32_t)place);
	}
	shfree(places);
	return moves;
}

static void merge_callers(struct code_function *into, const struct code_function *from, const uint32_t *moves)
{
	size_t known = arrlenu(into->callers);
	FOR_EACH(caller, from->callers) {
		size_t at = 0;
		while (at < known && into->callers[at].function != moves[caller->function])
			at++;
		if (at == known) {
			at = arrlenu(into->callers);
			arrput(into->callers, ((struct code_caller){ moves[caller->function], caller->site, 0, 0 }));
		}
		into->callers[at].calls += caller->calls;
		into->callers[at].inclusive += caller->inclusive;
	}
}

static void merge_contexts(struct code_context **into, const struct code_context *from, const uint32_t *moves)
{
	struct {
		uint64_t key; // The parent, and the function.
		uint32_t value;
	} *places = NULL;
	SCOPED(free) uint32_t *merged = allocate(arrlenu(from), sizeof *merged);
	hmdefault(places, NO_CONTEXT);
	FOR_EACH(context, *into)
		hmput(places, (uint64_t)context->parent << 32 | context->function, (uint32_t)(context - *into));
	FOR_EACH(context, from) {
		struct code_context moved = { context->parent == NO_CONTEXT ? NO_CONTEXT : merged[context->parent],
					      moves[context->function], context->instructions };
		uint32_t place = hmget(places, (uint64_t)moved.parent << 32 | moved.function);
		merged[context - from] = place == NO_CONTEXT ? (uint32_t)arrlen(*into) : place;
		if (place == NO_CONTEXT || !*into)
			arrput(*into, moved);
		else
			(*into)[place].instructions += moved.instructions;
	}
	hmfree(places);
}

static void drop_call_graph(struct region_result *region)
{
	FOR_EACH(function, region->functions) {
		function->calls = function->inclusive = NAN;
		arrfree(function->callers);
	}
	arrfree(region->contexts);
	region->contexts_are_cut = region->callers_are_missing = false;
}

void code_merge(struct region_result *into, const struct region_result *from)
{
	if (!from->functions)
		return;
	bool has_graph = code_functions_have_graph(from->functions);
	if (into->functions && code_functions_have_graph(into->functions) != has_graph) {
		strings_add_once(&into->notes, "it has no call graph, as some of the profiles have none");
		has_graph = false;
	}
	SCOPED(array_free) uint32_t *moves = merge_functions(&into->functions, from->functions);
	for (size_t i = 0; i < arrlenu(moves); i++)
		merge_callers(&into->functions[moves[i]], &from->functions[i], moves);
	merge_contexts(&into->contexts, from->contexts, moves);
	into->contexts_are_cut |= from->contexts_are_cut;
	into->callers_are_missing |= from->callers_are_missing;
	if (!has_graph)
		drop_call_graph(into);
	code_functions_sort(into->functions, into->contexts);
}
