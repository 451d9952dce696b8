// The code that reads a call's values from a thread's registers and memory. It runs in perforate and in the program's
// runtime alike, so it uses no library.
#pragma once

#include "arch/arch.h"

// A region's values have these slots. Those that are shown come last.
enum { SLOT_GROUP_KEY, SLOT_UNITS, SLOT_CALL_SITE, FIRST_SHOWN_SLOT, MOST_SLOTS = FIRST_SHOWN_SLOT + 12 };
enum { LONGEST_STRING = 64 };

enum value_format {
	FORMAT_UNREADABLE,
	FORMAT_UNSIGNED, // Also a signed integer that is not negative, so that equal numbers are equal values.
	FORMAT_NEGATIVE,
	FORMAT_POINTER,
	FORMAT_STRING, // The bits are a hash of its bytes.
	// The bits are an address just after an instruction of the caller: as a rule, a return address.
	FORMAT_CALL_SITE,
	FORMAT_CALLER, // The same, once it has been looked up: the number of a function's name.
	FIRST_ENUM_FORMAT,
};

struct value {
	uint64_t bits;
	uint32_t format;
	uint8_t string, length; // Of a string: which of the call's it is, and how many bytes it has.
	// Of a call site: 0, or how many of the functions at that address count, from the outermost. The call was then
	// made by the last of those to an inlined copy.
	uint16_t frames;
};

struct value_string {
	char bytes[LONGEST_STRING];
};

enum { VALUE_STACK_DEPTH = 8 };

enum value_opcode {
	OP_END,

	// These push a word.
	OP_REGISTER,	   // The operand is its index in struct regs.
	OP_RETURN_ADDRESS, // A whole value: the call site of a function that is being entered.
	OP_CONSTANT,
	OP_ADDRESS, // Of the site, plus the operand.
	OP_KEPT, // What the start of the call has left in `slot`: the register that the operand names, as it was then.
	OP_PICK, // The word that is so far below the top.

	// These replace the top word.
	OP_LOAD, // From there plus the operand, as many bytes as hold `size` bits.
	OP_OFFSET,
	OP_SHIFT_DOWN,
	OP_CALL_SITE, // The operand is `frames`.
	OP_LOG2,
	OP_ABOVE,  // Fails unless the word is above the operand.
	OP_CLAMP,  // To at most the operand.
	OP_STRING, // Up to a zero, or as many bytes as the operand says. `format` tells which of the call's it is.

	// These replace the top two.
	OP_COUNTED_STRING, // An address, and a length. Otherwise as OP_STRING.
	OP_DROP,
	OP_ADD,
	OP_SUBTRACT,
	OP_MULTIPLY,
	OP_AND,
	OP_OR,
	OP_XOR,
	OP_SHIFT_LEFT,
	OP_SHIFT_RIGHT,
	OP_SHIFT_RIGHT_SIGNED,

	FIRST_UNARY_OP = OP_LOAD,
	FIRST_BINARY_OP = OP_COUNTED_STRING,
};

enum value_op_flag {
	OP_IS_SIGNED = 1,
	OP_STORES = 2, // The value is complete. It goes to `slot` with `format`, unless a step has failed.
};

// The code is for a stack machine. The result of each operation is cut to `size` bits and extended again, so that one
// operation can fetch and store a whole parameter.
struct value_op {
	uint8_t code, slot, size, flags;
	uint32_t format;
	uint64_t operand;
};

// A thread at a site.
struct value_source {
	const struct regs *regs; // Only the general registers.
	uint64_t address;	 // Of the site, in the thread's address space.
	uint64_t return_address; // At a function's entry, or 0.
	// Of at most 8 bytes, which it extends with zeroes. False if any of them cannot be read.
	bool (*read)(void *context, uint64_t address, size_t size, uint64_t *out);
	void *context;
};

static inline uint64_t value_op_extend(const struct value_op *op, uint64_t word)
{
	unsigned unused = -(unsigned)op->size & 63;
	return op->flags & OP_IS_SIGNED ? (uint64_t)((int64_t)(word << unused) >> unused) : word << unused >> unused;
}

static inline struct value value_op_number(const struct value_op *op, uint64_t bits)
{
	bool is_negative = (op->format == FORMAT_UNSIGNED) & (op->flags & OP_IS_SIGNED) & bits >> 63;
	return (struct value){ .bits = bits, .format = op->format + is_negative * (FORMAT_NEGATIVE - FORMAT_UNSIGNED) };
}

// Runs the operations of one value, as far as they succeed. Returns the last of them all.
const struct value_op *value_code_evaluate(const struct value_op *op, const struct value_source *source,
					   struct value *slots, struct value_string *strings, uint32_t *stored);

// Runs up to the first end mark, and returns the operation after that. Sets the bit in *stored of each slot that it
// fills. An action's code has two such parts, for the start of a call and for its return.
static inline __attribute__((always_inline)) const struct value_op *
value_code_run(const struct value_op *code, const struct value_source *source, struct value *slots,
	       struct value_string *strings, uint32_t *stored)
{
	for (; code->code != OP_END; code++) {
		if (code->code == OP_REGISTER && code->flags & OP_STORES) {
			slots[code->slot] =
				value_op_number(code, value_op_extend(code, source->regs->words[code->operand]));
			*stored |= 1U << code->slot;
		} else if (code->code == OP_RETURN_ADDRESS) {
			slots[code->slot] =
				(struct value){ .bits = source->return_address, .format = FORMAT_CALL_SITE };
			*stored |= (uint32_t)(source->return_address != 0) << code->slot;
		} else {
			code = value_code_evaluate(code, source, slots, strings, stored);
		}
	}
	return code + 1;
}

// Whether the part that starts here does nothing.
static inline bool value_code_is_empty(const struct value_op *code)
{
	return !code->code;
}
