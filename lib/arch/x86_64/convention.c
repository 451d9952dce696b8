// The System V ABI for x86-64, and Go's internal one.
#include "arch/convention.h"

#include <sys/reg.h>

enum { AX, DX, CX, BX, SI, DI };

const struct convention arch_c_convention = {
	.arguments = { DI, SI, DX, CX, 8, 9 },
	.results = { AX, DX },
	.argument_count = 6,
	.result_count = 2,
	.float_count = 8,
};

const struct convention arch_go_convention = {
	.arguments = { AX, BX, CX, DI, SI, 8, 9, 10, 11 },
	.results = { AX, BX, CX, DI, SI, 8, 9, 10, 11 },
	.argument_count = 9,
	.result_count = 9,
	.float_count = 15,
};

uint8_t arch_register_index(uint64_t number)
{
	static const uint8_t order[] = { RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP, R8, R9, R10, R11, R12, R13, R14, R15 };
	return number < COUNT_OF(order) ? order[number] : NO_REGISTER;
}
