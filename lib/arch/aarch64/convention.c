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

// How many vector registers it takes: a float takes one, and so does each of up to four that fill an aggregate.
static unsigned float_registers(const struct passed_type *type)
{
	for (size_t i = 0; i < type->scalar_count; i++)
		if (!type->scalars[i].is_float || type->scalars[i].size != type->scalars->size)
			return 0;
	uint64_t count = type->scalar_count && !type->is_nontrivial ? type->size / type->scalars->size : 0;
	return count <= LESSER(type->scalar_count, 4U) ? (unsigned)count : 0;
}

// The address of a large result has a register of its own.
struct passing arch_pass_result(struct argument_space *space, const struct passed_type *type)
{
	(void)space;
	if (float_registers(type))
		return (struct passing){ .registers = { NO_REGISTER, NO_REGISTER } };
	if (type->is_nontrivial || type->size > 16)
		return (struct passing){ .registers = { 8, NO_REGISTER }, .is_indirect = true };
	return (struct passing){ .registers = { 0, type->size > 8 ? 1 : NO_REGISTER } };
}

struct passing arch_pass_argument(struct argument_space *space, const struct passed_type *type)
{
	unsigned floats = float_registers(type), words = (unsigned)(type->size + 7) / 8;
	if (floats) {
		space->floats += floats;
		if (space->floats <= arch_c_convention.float_count)
			return (struct passing){ .registers = { NO_REGISTER, NO_REGISTER } };
		return convention_pass_on_stack(space, type->size, LESSER(type->alignment, 16U));
	}
	if (type->is_nontrivial || type->size > 16)
		return convention_pass_address(space);
	if (type->alignment == 16)
		space->registers += space->registers % 2;
	if (space->registers + words <= arch_c_convention.argument_count)
		return convention_pass_words(space, words);
	space->registers = arch_c_convention.argument_count;
	return convention_pass_on_stack(space, type->size, type->alignment);
}
