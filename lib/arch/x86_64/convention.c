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

// Each eight bytes go in a register of their own kind, as section 3.2.3 of the ABI has it.
struct classes {
	bool in_memory;
	bool is_integer[2], is_float[2];
};

static struct classes classify(const struct passed_type *type)
{
	struct classes classes = { .in_memory = type->size > 16 };
	for (size_t i = 0; i < type->scalar_count && !classes.in_memory; i++) {
		const struct passed_scalar *scalar = &type->scalars[i];
		bool *words = scalar->is_float ? classes.is_float : classes.is_integer;
		classes.in_memory = scalar->is_extended || (!scalar->is_bit_field && scalar->offset % scalar->size);
		words[scalar->offset >= 8] = true;
		words[1] |= !scalar->is_float && scalar->offset + scalar->size > 8;
	}
	return classes;
}

struct passing arch_pass_result(struct argument_space *space, const struct passed_type *type)
{
	struct passing passing = { .registers = { NO_REGISTER, NO_REGISTER } };
	struct classes classes = classify(type);
	bool is_in_x87 = type->scalar_count && type->scalars->is_extended &&
			 (!type->is_aggregate || (type->size == 16 && type->scalar_count == 1));
	if (type->is_nontrivial || (classes.in_memory && !is_in_x87))
		return convention_pass_address(space);
	for (unsigned word = 0, next = 0; word < 2; word++)
		if (classes.is_integer[word])
			passing.registers[word] = arch_c_convention.results[next++];
	return passing;
}

struct passing arch_pass_argument(struct argument_space *space, const struct passed_type *type)
{
	struct passing passing = { .registers = { NO_REGISTER, NO_REGISTER } };
	if (type->is_nontrivial)
		return convention_pass_address(space);
	struct classes classes = classify(type);
	struct argument_space after = *space;
	for (unsigned word = 0; word < 2; word++) {
		if (classes.is_integer[word])
			passing.registers[word] = arch_c_convention.arguments[after.registers++];
		else
			after.floats += classes.is_float[word];
	}
	if (classes.in_memory || after.registers > arch_c_convention.argument_count ||
	    after.floats > arch_c_convention.float_count)
		return convention_pass_on_stack(space, type->size, type->alignment);
	*space = after;
	return passing;
}
