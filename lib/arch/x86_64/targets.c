// Where jumps can go.
#include "arch/stub.h"

#include <string.h>

static int32_t field_at(const uint8_t *bytes)
{
	int32_t field;
	memcpy(&field, bytes, sizeof field);
	return field;
}

// disp32(,%reg,8)
static bool indexes_fixed_table(const struct insn *insn)
{
	const uint8_t *modrm = insn->bytes + insn->operand_at;
	return insn->operand_at && insn->operand_at + 6 <= insn->size && (modrm[0] & 0xc7) == 0x04 &&
	       (modrm[1] & 0xc7) == 0xc5;
}

uint64_t arch_operand_address(const struct insn *insn)
{
	if (insn->relative_at)
		return insn->address + insn->size + (uint64_t)(int64_t)field_at(insn->bytes + insn->relative_at);
	return insn->flow == FLOW_INDIRECT_JUMP && indexes_fixed_table(insn)
		       ? (uint32_t)field_at(insn->bytes + insn->operand_at + 2)
		       : 0;
}

// Compilers load a distance with movslq or cltq, add the table's address, and jump.
enum jump_kind arch_jump_kind(const struct insn *insns, size_t count)
{
	enum { LOOK_BACK = 5, MOVSLQ = 0x63, CLTQ = 0x98, ADD = 0x01 };
	const struct insn *jump = &insns[count - 1];
	bool added = false;
	if (jump->relative_at || indexes_fixed_table(jump))
		return jump->relative_at ? JUMP_AWAY : JUMP_TABLE;
	for (size_t back = 1; back <= LOOK_BACK && back < count && (jump - back)->flow == FLOW_NEXT; back++) {
		const struct insn *insn = jump - back;
		uint8_t opcode = insn->bytes[insn->opcode_at];
		if (added && (opcode == CLTQ || (opcode == MOVSLQ && insn->bytes[insn->operand_at] >> 6 != 3)))
			return JUMP_TABLE;
		added |= opcode == ADD;
	}
	return JUMP_UNKNOWN;
}

uint64_t arch_plt_slot(const uint8_t *code, size_t size, uint64_t address)
{
	struct insn insn;
	for (size_t at = 0; arch_decode(code + at, size - at, address + at, &insn); at += insn.size)
		if (insn.flow == FLOW_INDIRECT_JUMP)
			return arch_operand_address(&insn);
	return 0;
}

// Linux does not enforce endbr64 in programs.
bool arch_is_landing_pad(const struct insn *insn)
{
	(void)insn;
	return false;
}

int arch_site_shift(const uint8_t *code, size_t before, size_t after)
{
	(void)code;
	(void)before;
	(void)after;
	return 0;
}
