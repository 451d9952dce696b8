// The parts of an instruction, whichever way it is encoded.
#pragma once

#include "arch/arch.h"

enum { MAP_ONE_BYTE, MAP_0F, MAP_0F38, MAP_0F3A, MAP_APX, MAP_5, MAP_6 };
enum prefix { PREFIX_NONE, PREFIX_66, PREFIX_F3, PREFIX_F2 };
enum encoding { LEGACY, VEX, EVEX };
enum { NUMBER_RBX = 3, NUMBER_RSP, NUMBER_RBP, NUMBER_RSI, NUMBER_RDI };

struct fields {
	enum encoding encoding;
	enum prefix prefix; // The one that is part of the opcode.
	unsigned map, opcode, modrm, extension;
	unsigned vector_size, base_high, index_high, register_high, mask;
	bool wide, operand16, address32, fs, locked, broadcasts, has_address;
};

struct fields fields_of(const struct insn *insn);
