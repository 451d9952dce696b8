#include "region/prologue.h"

enum { MOST_INSTRUCTIONS = 128, REGISTERS = 32 };
// Where a realigned stack is taken to be. Any distance will do that keeps its slots apart from the others.
enum { REALIGNED = -(1 << 30) };

struct tracer {
	struct traced_word registers[REGISTERS];
	struct prologue *prologue;
	bool has_stored_argument;
};

static struct traced_word word_in(const struct tracer *tracer, uint8_t reg)
{
	return reg < REGISTERS ? tracer->registers[reg] : (struct traced_word){ 0 };
}

static bool frame_offset(struct traced_word address, int64_t displacement, int64_t *out)
{
	*out = address.offset + displacement - arch.entry_frame_offset;
	return address.size == 8 && !address.is_loaded && address.reg == arch.dwarf_sp;
}

static bool overlaps(const struct frame_store *store, int64_t offset, uint64_t size)
{
	return store->offset < offset + (int64_t)size && offset < store->offset + store->size;
}

static struct traced_word load(const struct tracer *tracer, const struct move *move)
{
	struct traced_word address = word_in(tracer, move->from);
	const struct frame_store *stores = tracer->prologue->stores;
	int64_t offset;
	if (frame_offset(address, move->offset, &offset)) {
		for (size_t i = arrlenu(stores); i--;)
			if (overlaps(&stores[i], offset, move->size))
				return stores[i].offset == offset ? stores[i].word : (struct traced_word){ 0 };
		if (offset < 0)
			return (struct traced_word){ 0 };
	}
	bool is_known = address.size == 8 && !address.is_loaded;
	return (struct traced_word){ address.reg, is_known ? 8 : 0, true, address.offset + move->offset };
}

static void store(struct tracer *tracer, const struct move *move)
{
	struct frame_store store = { .size = move->size, .word = word_in(tracer, move->from) };
	if (!frame_offset(word_in(tracer, move->to), move->offset, &store.offset))
		return;
	store.word.size = LESSER(store.word.size, move->size);
	arrput(tracer->prologue->stores, store);
	if (tracer->has_stored_argument || !store.word.size || store.word.reg == arch.dwarf_sp)
		return;
	tracer->has_stored_argument = true;
	tracer->prologue->sp = tracer->registers[arch.dwarf_sp];
}

static void apply(struct tracer *tracer, const struct move *move)
{
	struct traced_word word = word_in(tracer, move->from);
	if (move->kind == MOVE_STORE) {
		store(tracer, move);
		return;
	}
	if (move->kind == MOVE_LOAD)
		word = load(tracer, move);
	else if (move->kind == MOVE_ALIGN)
		word = (struct traced_word){ .reg = arch.dwarf_sp, .size = 8, .offset = REALIGNED };
	else if (move->offset && word.is_loaded)
		word.size = 0;
	else
		word.offset += move->offset;
	if (move->kind != MOVE_ALIGN)
		word.size = LESSER(word.size, move->size);
	if (move->to < REGISTERS)
		tracer->registers[move->to] = word;
	if (move->to == arch.dwarf_fp && word.reg == arch.dwarf_sp && !tracer->prologue->fp.size)
		tracer->prologue->fp = word;
}

void prologue_trace(struct binary *bin, uint64_t entry, const struct convention *convention, struct prologue *out)
{
	struct tracer tracer = { .prologue = out };
	struct move moves[MOST_MOVES];
	struct insn insn;
	size_t available;
	*out = (struct prologue){ 0 };
	tracer.registers[arch.dwarf_sp] = (struct traced_word){ .reg = arch.dwarf_sp, .size = 8 };
	for (size_t i = 0; i < convention->argument_count; i++)
		tracer.registers[convention->arguments[i]] =
			(struct traced_word){ .reg = convention->arguments[i], .size = 8 };
	for (int i = 0; i < MOST_INSTRUCTIONS; i++, entry += insn.size) {
		const uint8_t *code = binary_code(bin, entry, &available);
		if (!code || !arch_decode(code, available, entry, &insn))
			return;
		// Go first tests whether its stack is large enough.
		if (insn.flow == FLOW_BRANCH && insn.target > entry && convention == &arch_go_convention &&
		    !out->stores)
			continue;
		int count = insn.flow == FLOW_NEXT ? arch_moves(&insn, moves) : -1;
		if (count < 0)
			return;
		for (int move = 0; move < count; move++)
			apply(&tracer, &moves[move]);
	}
}

void prologue_release(struct prologue *prologue)
{
	arrfree(prologue->stores);
}

bool prologue_frame_offset(const struct prologue *prologue, uint64_t dwarf_number, int64_t *out)
{
	return (dwarf_number == arch.dwarf_sp || dwarf_number == arch.dwarf_fp) &&
	       frame_offset(dwarf_number == arch.dwarf_sp ? prologue->sp : prologue->fp, 0, out);
}

// A later store to the same bytes is an assignment.
static bool is_first(const struct prologue *prologue, const struct frame_store *store)
{
	for (const struct frame_store *earlier = prologue->stores; earlier < store; earlier++)
		if (overlaps(earlier, store->offset, store->size))
			return false;
	return true;
}

void prologue_place(const struct prologue *prologue, int64_t offset, uint64_t size, uint64_t at,
		    struct fragment **place)
{
	FOR_EACH(store, prologue->stores) {
		struct traced_word word = store->word;
		uint64_t within = (uint64_t)store->offset - (uint64_t)offset;
		bool is_computed = word.offset && !word.is_loaded && word.reg != arch.dwarf_sp;
		if (within >= size || is_computed || !is_first(prologue, store))
			continue;
		struct expression expression = expression_of_register(word.reg);
		expression_add(&expression, OP_OFFSET, (uint64_t)word.offset);
		place_add(place, at + within, LESSER(word.size, size - within), word.is_loaded, expression);
	}
}
