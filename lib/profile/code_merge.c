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

static void add_piece(struct piece *into, const struct piece *from)
{
	into->is_first |= from->is_first;
	into->block.count += from->block.count;
	into->block.taken += from->block.taken;
	into->instruction.rep_steps += from->instruction.rep_steps;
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
	FOR_EACH(block, into->blocks)
		arrfree(block->instructions);
	arrfree(into->blocks);
	into->blocks = blocks_of(pieces);
	into->instructions += from->instructions;
	into->branches += from->branches;
	into->rep_steps += from->rep_steps;
}

static char *identity_of(const struct code_function *function)
{
	return text_format("%jx %s\n%s", (uintmax_t)function->address, function->name,
			   function->file ? function->file : "");
}

void code_functions_merge(struct code_function **into, const struct code_function *from)
{
	struct {
		char *key;
		ptrdiff_t value;
	} *places = NULL;
	if (!from)
		return;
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
	}
	shfree(places);
	code_functions_sort(*into);
}
