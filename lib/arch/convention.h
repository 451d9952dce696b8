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

// What the C convention needs to know of a type.
struct passed_scalar {
	uint64_t offset, size;
	bool is_float;
	bool is_extended; // x86's long double.
	bool is_bit_field;
};

struct passed_type {
	uint64_t size, alignment;
	const struct passed_scalar *scalars;
	size_t scalar_count;
	bool is_aggregate;
	bool is_nontrivial; // It must keep its address.
};

// What the arguments so far have used up.
struct argument_space {
	unsigned registers, floats;
	uint64_t stack;
};

struct passing {
	uint8_t registers[2]; // For each eight bytes. NO_REGISTER where they are in no general register.
	bool is_indirect;     // What is passed is its address.
	bool is_on_stack;
	uint64_t stack_offset; // From the canonical frame address.
};

// Puts one word or two into the next registers, or else on the stack.
struct passing convention_pass_words(struct argument_space *space, unsigned count);
struct passing convention_pass_address(struct argument_space *space);
struct passing convention_pass_on_stack(struct argument_space *space, uint64_t size, uint64_t alignment);

// The result comes first, as its address may take a register. That register is the one at the entry.
struct passing arch_pass_result(struct argument_space *space, const struct passed_type *type);
struct passing arch_pass_argument(struct argument_space *space, const struct passed_type *type);

// One effect of an instruction, of the kinds by which a prologue puts arguments away.
struct move {
	enum {
		MOVE_COPY,  // to = from + offset
		MOVE_LOAD,  // to = [from + offset]
		MOVE_STORE, // [to + offset] = from
		MOVE_ALIGN, // `to` is rounded down.
	} kind;
	uint8_t to, from; // NO_REGISTER stands for anything that is not followed.
	uint8_t size;	  // How many bytes are moved. A register's others become unknown.
	int64_t offset;
};

enum { MOST_MOVES = 3 };
// Returns how many it has, in their order, or -1 if it may do something else to general registers or to memory.
int arch_moves(const struct insn *insn, struct move out[MOST_MOVES]);
