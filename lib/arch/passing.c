#include "arch/convention.h"

struct passing convention_pass_on_stack(struct argument_space *space, uint64_t size, uint64_t alignment)
{
	uint64_t step = GREATER(alignment, 8U), offset = (space->stack + step - 1) / step * step;
	space->stack = offset + (size + 7) / 8 * 8;
	return (struct passing){ { NO_REGISTER, NO_REGISTER }, .is_on_stack = true, .stack_offset = offset };
}

struct passing convention_pass_words(struct argument_space *space, unsigned count)
{
	struct passing passing = { .registers = { NO_REGISTER, NO_REGISTER } };
	if (space->registers + count > arch_c_convention.argument_count)
		return convention_pass_on_stack(space, count * 8ULL, 8);
	for (unsigned i = 0; i < count; i++)
		passing.registers[i] = arch_c_convention.arguments[space->registers++];
	return passing;
}

struct passing convention_pass_address(struct argument_space *space)
{
	struct passing passing = convention_pass_words(space, 1);
	passing.is_indirect = true;
	return passing;
}
