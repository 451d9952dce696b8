// How functions take arguments and return results, implemented in lib/arch/<name>/. Registers go by DWARF's numbers.
#pragma once

#include "arch/arch.h"

enum { MOST_ARGUMENT_REGISTERS = 16, NO_REGISTER = 0xff };

struct convention {
	// The general registers, in the order in which they are used.
	uint8_t arguments[MOST_ARGUMENT_REGISTERS], results[MOST_ARGUMENT_REGISTERS];
	uint8_t argument_count, result_count;
	uint8_t float_count;  // How many vector registers take arguments.
	uint8_t stack_offset; // From the canonical frame address to the first argument on the stack.
};
extern const struct convention arch_c_convention, arch_go_convention;

// Where a general register is in struct regs. NO_REGISTER for one of any other kind.
uint8_t arch_register_index(uint64_t number);
