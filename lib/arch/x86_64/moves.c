// The instructions with which compilers set up a frame and store their arguments in it.
#include "arch/convention.h"

#include <string.h>

enum { AX = 0, SP = 7 };
enum { REX_BASE = 1, REX_INDEX = 2, REX_REGISTER = 4, REX_WIDE = 8 };
enum { ADD = 0, OR = 1, AND = 4, SUBTRACT = 5, COMPARE = 7 };

// Registers have DWARF's numbers.
struct operands {
	uint8_t rex, size;
	uint8_t extension; // The field of `reg`, as it is.
	uint8_t reg;
	uint8_t base; // The other register, or that of the address. NO_REGISTER for an address that has more to it.
	bool is_memory;
	bool reg_is_high_byte, base_is_high_byte; // As an operand of one byte, it is %ah or the like.
	int64_t displacement, immediate;
};

static uint8_t dwarf_number(unsigned field, bool is_extended)
{
	static const uint8_t numbers[] = { 0, 2, 1, 3, 7, 6, 4, 5 };
	return is_extended ? (uint8_t)(8 + (field & 7)) : numbers[field & 7];
}

static int64_t signed_at(const uint8_t *bytes, size_t size)
{
	int32_t word = 0;
	memcpy(&word, bytes, LESSER(size, sizeof word));
	return size == 1 ? (int8_t)word : size == 2 ? (int16_t)word : word;
}

static struct operands read_operands(const struct insn *insn)
{
	const uint8_t *bytes = insn->bytes, *at = bytes + insn->operand_at;
	struct operands out = { .rex = insn->opcode_at ? bytes[insn->opcode_at - 1] : 0 };
	out.rex = (out.rex & 0xf0) == 0x40 ? out.rex : 0;
	out.size = out.rex & REX_WIDE ? 8 : memchr(bytes, 0x66, insn->opcode_at) ? 2 : 4;
	if (!insn->operand_at)
		return out;
	unsigned modrm = *at++, mode = modrm >> 6, base = modrm & 7;
	out.extension = modrm >> 3 & 7;
	out.reg = dwarf_number(out.extension, out.rex & REX_REGISTER);
	out.is_memory = mode != 3;
	out.reg_is_high_byte = !out.rex && out.extension >= 4;
	out.base_is_high_byte = !out.rex && !out.is_memory && base >= 4;
	bool has_index = false;
	if (out.is_memory && base == 4) {
		has_index = (*at >> 3 & 7) != 4 || out.rex & REX_INDEX;
		base = *at++ & 7;
	}
	bool has_no_base = mode == 0 && base == 5;
	size_t size = mode == 1 ? 1 : mode == 2 || has_no_base ? 4 : 0;
	bool is_plain = !has_index && !has_no_base && !memchr(bytes, 0x64, insn->opcode_at) &&
			!memchr(bytes, 0x65, insn->opcode_at) && !memchr(bytes, 0x67, insn->opcode_at);
	out.base = is_plain ? dwarf_number(base, out.rex & REX_BASE) : NO_REGISTER;
	out.displacement = signed_at(at, size);
	out.immediate = signed_at(at + size, (size_t)(bytes + insn->size - at) - size);
	return out;
}

static int one(struct move *out, struct move move)
{
	*out = move;
	return 1;
}

static int write_operand(const struct operands *o, uint8_t from, uint8_t size, struct move *out)
{
	return one(out, (struct move){ o->is_memory ? MOVE_STORE : MOVE_COPY, o->base, from, size, o->displacement });
}

static int read_operand(const struct operands *o, uint8_t size, struct move *out)
{
	return one(out, (struct move){ o->is_memory ? MOVE_LOAD : MOVE_COPY, o->reg, o->base, size, o->displacement });
}

static int arithmetic_moves(const struct operands *o, bool is_byte, struct move *out)
{
	// The second is a probe of the stack.
	if (o->extension == COMPARE || (o->extension == OR && !o->immediate))
		return 0;
	if (o->is_memory || (is_byte && o->base_is_high_byte))
		return -1;
	if (o->extension == AND && o->immediate == 1) // A bool is kept so.
		return write_operand(o, o->base, 1, out);
	if (o->extension == AND && o->base == SP)
		return one(out, (struct move){ .kind = MOVE_ALIGN, .to = SP });
	if (o->size == 8 && !is_byte && (o->extension == ADD || o->extension == SUBTRACT))
		return one(out, (struct move){ MOVE_COPY, o->base, o->base, 8,
					       o->extension == ADD ? o->immediate : -o->immediate });
	return write_operand(o, NO_REGISTER, o->size, out);
}

static int two_byte_moves(const struct insn *insn, const struct operands *o, struct move *out)
{
	bool is_single = memchr(insn->bytes, 0xf3, insn->opcode_at),
	     is_double = memchr(insn->bytes, 0xf2, insn->opcode_at);
	switch (insn->bytes[insn->opcode_at + 1]) {
	case 0x10: // Into a vector register.
	case 0x28:
	case 0x57:
	case 0x5a:
	case 0x6e:
	case 0x6f:
	case 0x1e: // endbr64
	case 0x1f:
		return 0;
	case 0x11: // Out of one.
	case 0x29:
		return o->is_memory ? write_operand(o, NO_REGISTER, is_single ? 4 : is_double ? 8 : 16, out) : 0;
	case 0x13:
	case 0xd6:
		return o->is_memory ? write_operand(o, NO_REGISTER, 8, out) : 0;
	case 0x7e:
		return is_single ? 0 : write_operand(o, NO_REGISTER, o->size == 8 ? 8 : 4, out);
	case 0xb6: // movzx and movsx
	case 0xbe:
		return o->base_is_high_byte ? -1 : read_operand(o, 1, out);
	case 0xb7:
	case 0xbf:
		return read_operand(o, 2, out);
	default:
		return -1;
	}
}

int arch_moves(const struct insn *insn, struct move out[MOST_MOVES])
{
	struct operands o = read_operands(insn);
	uint8_t opcode = insn->bytes[insn->opcode_at];
	switch (opcode) {
	case 0x0f:
		return two_byte_moves(insn, &o, out);
	case 0x24: // and $n, %al
		return one(out,
			   (struct move){ MOVE_COPY, AX, insn->bytes[insn->size - 1] == 1 ? AX : NO_REGISTER, 1, 0 });
	case 0x31: // xor
		return write_operand(&o, NO_REGISTER, o.size, out);
	case 0x39: // cmp and test
	case 0x3b:
	case 0x84:
	case 0x85:
		return 0;
	case 0x50 ... 0x57: // What a prologue pushes is never an argument's own place.
		return one(out, (struct move){ MOVE_COPY, SP, SP, 8, -8 });
	case 0x63: // movsxd
		return read_operand(&o, 4, out);
	case 0x80:
	case 0x81:
	case 0x83:
		return arithmetic_moves(&o, opcode == 0x80, out);
	case 0x88:
		return o.reg_is_high_byte || o.base_is_high_byte ? -1 : write_operand(&o, o.reg, 1, out);
	case 0x89:
		return write_operand(&o, o.reg, o.size, out);
	case 0x8a:
		return o.reg_is_high_byte || o.base_is_high_byte ? -1 : read_operand(&o, 1, out);
	case 0x8b:
		return read_operand(&o, o.size, out);
	case 0x8d: // lea
		return one(out, (struct move){ MOVE_COPY, o.reg, o.base, o.size, o.displacement });
	case 0x90:
		return insn->padding ? 0 : -1;
	case 0xb8 ... 0xbf:
		return one(out, (struct move){ MOVE_COPY, dwarf_number(opcode, o.rex & REX_BASE), NO_REGISTER, 8, 0 });
	case 0xc6:
		return o.is_memory ? write_operand(&o, NO_REGISTER, 1, out) : -1;
	case 0xc7:
		return write_operand(&o, NO_REGISTER, o.size, out);
	default:
		return -1;
	}
}
