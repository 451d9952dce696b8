// The instructions with which compilers set up a frame and store their arguments in it.
#include "arch/aarch64/encoding.h"
#include "arch/convention.h"

// In a field where 31 is the zero register, and not sp.
static uint8_t data_register(uint32_t word, unsigned lowest)
{
	return field(word, lowest, 5) == ZERO ? NO_REGISTER : (uint8_t)field(word, lowest, 5);
}

struct transfer {
	bool is_load, is_pair, writes_back_first, writes_back_last;
	uint8_t size;
	int64_t offset;
};

static int transfer_moves(uint32_t word, struct transfer transfer, struct move *out)
{
	uint8_t base = (uint8_t)field(word, 5, 5);
	struct move write_back = { MOVE_COPY, base, base, 8, transfer.offset };
	int64_t offset = transfer.writes_back_first || transfer.writes_back_last ? 0 : transfer.offset;
	int count = 0;
	if (transfer.writes_back_first)
		out[count++] = write_back;
	for (unsigned i = 0; i <= transfer.is_pair; i++, offset += transfer.size) {
		uint8_t data = field(word, 26, 1) ? NO_REGISTER : data_register(word, i * 10);
		if (transfer.is_load && transfer.is_pair && !i && data == base)
			return -1;
		out[count++] = transfer.is_load ? (struct move){ MOVE_LOAD, data, base, transfer.size, offset }
						: (struct move){ MOVE_STORE, base, data, transfer.size, offset };
	}
	if (transfer.writes_back_last)
		out[count++] = write_back;
	return count;
}

static int pair_moves(uint32_t word, struct move *out)
{
	unsigned kind = field(word, 30, 2), mode = field(word, 23, 2);
	uint8_t size = (uint8_t)(4U << (field(word, 26, 1) ? kind : kind >> 1));
	struct transfer transfer = { field(word, 22, 1), true, mode == 3,
				     mode == 1,		 size, (int64_t)signed_field(word, 15, 7) * size };
	return !field(word, 26, 1) && kind == 1 ? -1 : transfer_moves(word, transfer, out);
}

static int single_moves(uint32_t word, struct move *out)
{
	bool is_vector = field(word, 26, 1), is_scaled = field(word, 24, 1);
	unsigned operation = field(word, 22, 2), mode = is_scaled ? 0 : field(word, 10, 2);
	uint8_t size = is_vector && operation >= 2 ? 16 : (uint8_t)(1U << field(word, 30, 2));
	struct transfer transfer = { is_vector ? operation & 1 : operation != 0,
				     false,
				     mode == 3,
				     mode == 1,
				     size,
				     is_scaled ? (int64_t)field(word, 10, 12) * size
					       : (int64_t)signed_field(word, 12, 9) };
	bool is_prefetch = !is_vector && size == 8 && operation == 2;
	return is_prefetch ? 0 : !is_scaled && field(word, 21, 1) ? -1 : transfer_moves(word, transfer, out);
}

static struct move computed_move(uint32_t word)
{
	uint8_t size = field(word, 31, 1) ? 8 : 4, to = data_register(word, 0);
	uint8_t to_or_sp = (uint8_t)field(word, 0, 5), from_or_sp = (uint8_t)field(word, 5, 5);
	if ((word & 0x3f800000) == 0x11000000) { // add and sub, of a constant
		int64_t amount = (int64_t)field(word, 10, 12) << (field(word, 22, 1) * 12);
		return (struct move){ MOVE_COPY, to_or_sp, from_or_sp, size, field(word, 30, 1) ? -amount : amount };
	}
	if ((word & 0x7fe0ffe0) == 0x2a0003e0) // mov
		return (struct move){ MOVE_COPY, to, data_register(word, 16), size, 0 };
	if ((word & 0xfffffc00) == 0x12000000) // and with 1, which is how a bool is kept
		return (struct move){ MOVE_COPY, to_or_sp, data_register(word, 5), 1, 0 };
	bool is_mask = (word & 0x7f800000) == 0x12000000, adds_register = (word & 0x3fe00000) == 0x0b200000;
	if (is_mask && to_or_sp == SP)
		return (struct move){ .kind = MOVE_ALIGN, .to = SP };
	return (struct move){ MOVE_COPY, adds_register ? to_or_sp : to, NO_REGISTER, size, 0 };
}

int arch_moves(const struct insn *insn, struct move out[MOST_MOVES])
{
	uint32_t word = word_at(insn->bytes);
	if ((word & 0xfffff01f) == 0xd503201f) // Hints, such as bti and paciasp.
		return 0;
	if ((word & 0x3a000000) == 0x28000000)
		return pair_moves(word, out);
	if ((word & 0x3a000000) == 0x38000000)
		return single_moves(word, out);
	if ((word & 0x1c000000) != 0x10000000 && (word & 0x0e000000) != 0x0a000000)
		return -1;
	*out = computed_move(word);
	return 1;
}
