// Arm's procedure call standard, AAPCS64, and Go's internal ABI.
#include "arch/convention.h"

#include "arch/aarch64/encoding.h"

const struct convention arch_c_convention = {
	.arguments = { 0, 1, 2, 3, 4, 5, 6, 7 },
	.results = { 0, 1 },
	.argument_count = 8,
	.result_count = 2,
	.float_count = 8,
};

const struct convention arch_go_convention = {
	.arguments = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15 },
	.results = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15 },
	.argument_count = 16,
	.result_count = 16,
	.float_count = 16,
	.stack_offset = 8, // The caller's own return address lies below them.
};

uint8_t arch_register_index(uint64_t number)
{
	return number <= SP ? (uint8_t)number : NO_REGISTER;
}
