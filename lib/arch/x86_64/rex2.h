// APX's prefix of two bytes. An instruction's opcode_at is the place of the prefix, as it is for VEX and EVEX.
#pragma once

#include "arch/arch.h"

enum {
	REX2 = 0xd5,
	JMPABS = 0xa1, // After REX2.
	// In the second byte.
	REX2_MAP = 0x80,
	REX2_INDEX = 0x22,
	REX2_BASE = 0x11,
	REX2_W = 0x08,
};

// The second byte, or 0 without the prefix.
static inline uint8_t rex2_payload(const struct insn *insn)
{
	return insn->bytes[insn->opcode_at] == REX2 ? insn->bytes[insn->opcode_at + 1] : 0;
}
