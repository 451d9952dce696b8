// Value code in the making, and the places that hold an object.
#pragma once

#include "base/containers.h"
#include "region/value_code.h"

enum { LONGEST_EXPRESSION = 48 };

// Operations that leave one word on the stack. All zeroes is an empty one.
struct expression {
	struct value_op ops[LONGEST_EXPRESSION];
	uint8_t count, depth;
	bool failed; // The word cannot be had. Adding to it then does nothing.
};

void expression_add(struct expression *expression, enum value_opcode code, uint64_t operand);
void expression_add_register(struct expression *expression, uint64_t dwarf_number);
void expression_append(struct expression *expression, const struct expression *other);
// Keeps so many of the top word's bits.
void expression_narrow(struct expression *expression, uint64_t bits, bool is_signed);
// Appends it to the array *code, unless it has failed.
void expression_store(const struct expression *expression, int slot, uint32_t format, struct value_op **code);

static inline struct expression expression_of(enum value_opcode code, uint64_t operand)
{
	struct expression expression = { 0 };
	expression_add(&expression, code, operand);
	return expression;
}
struct expression expression_of_register(uint64_t dwarf_number);
// The canonical frame address plus an offset, at a function's first instruction.
struct expression expression_of_entry_frame(int64_t offset);

// A place is an array of these. Bytes that none of them has cannot be read.
struct fragment {
	uint64_t offset, size; // Within the object.
	bool is_in_memory;     // The expression gives the address of the bytes, and not the bytes.
	struct expression expression;
};
#define ANY_SIZE (UINT64_MAX / 2)

void place_add(struct fragment **place, uint64_t offset, uint64_t size, bool is_in_memory,
	       struct expression expression);
// The fragment that has all of these bytes, or NULL.
const struct fragment *place_find(const struct fragment *place, uint64_t offset, uint64_t size);
// Whether the fragment is that register, or with `is_in_memory` lies at it.
bool fragment_is_at_register(const struct fragment *fragment, uint64_t dwarf_number);
// Whether it is a register, or some of the bits of one.
bool fragment_is_cut_from_register(const struct fragment *fragment);
// Whether both begin at the same byte of the object, and have it from the same place.
bool fragments_agree(const struct fragment *a, const struct fragment *b);
