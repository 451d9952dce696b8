#include "region/value_code.h"

// Nothing is ever mapped below this, and a read that fails is far slower than the test.
enum { LOWEST_ADDRESS = 4096 };

static bool load(const struct value_source *source, uint64_t address, size_t size, uint64_t *out)
{
	return address >= LOWEST_ADDRESS && source->read(source->context, address, size, out);
}

// Aligned words never straddle two pages, so nothing is touched beyond the page of the string's last byte.
static bool read_string(const struct value_source *source, uint64_t address, uint64_t limit, bool ends_at_zero,
			struct value_string *string, struct value *out)
{
	uint64_t hash = 0xcbf29ce484222325, word = 0; // FNV-1a
	uint8_t length = 0;
	for (; length < limit && length < LONGEST_STRING; length++, address++, word >>= 8) {
		if (!length || address % 8 == 0) {
			if (!load(source, address - address % 8, 8, &word)) {
				if (!length)
					return false;
				break;
			}
			word >>= address % 8 * 8;
		}
		if (ends_at_zero && !(uint8_t)word)
			break;
		string->bytes[length] = (char)word;
		hash = (hash ^ (uint8_t)word) * 0x100000001b3;
	}
	out->bits = hash;
	out->length = length;
	return true;
}

static uint64_t combine(enum value_opcode code, uint64_t left, uint64_t right)
{
	switch (code) {
	case OP_ADD:
		return left + right;
	case OP_SUBTRACT:
		return left - right;
	case OP_MULTIPLY:
		return left * right;
	case OP_AND:
		return left & right;
	case OP_OR:
		return left | right;
	case OP_XOR:
		return left ^ right;
	case OP_SHIFT_LEFT:
		return right < 64 ? left << right : 0;
	case OP_SHIFT_RIGHT:
		return right < 64 ? left >> right : 0;
	case OP_SHIFT_RIGHT_SIGNED:
		return (uint64_t)((int64_t)left >> LESSER(right, 63U));
	default:
		return left;
	}
}

const struct value_op *value_code_evaluate(const struct value_op *op, const struct value_source *source,
					   struct value *slots, struct value_string *strings, uint32_t *stored)
{
	uint64_t stack[VALUE_STACK_DEPTH], top = 0;
	unsigned depth = 0;
	for (;; op++) {
		uint64_t below = 0;
		if (op->code < FIRST_UNARY_OP)
			stack[depth++ % VALUE_STACK_DEPTH] = top;
		else if (op->code >= FIRST_BINARY_OP && depth)
			below = stack[--depth % VALUE_STACK_DEPTH];
		if (op->code == OP_REGISTER) {
			top = source->regs->words[op->operand];
		} else if (op->code == OP_LOAD) {
			if (!load(source, top + op->operand, (op->size + 7U) / 8, &top))
				break;
		} else if (op->code == OP_CALL_SITE) {
			slots[op->slot] = (struct value){ .bits = arch_code_address(top),
							  .format = FORMAT_CALL_SITE,
							  .frames = (uint16_t)op->operand };
			*stored |= 1U << op->slot;
			return op;
		} else if (op->code == OP_LOG2) {
			bool is_positive = op[-1].flags & OP_IS_SIGNED ? (int64_t)top > 0 : top > 0;
			top = is_positive ? 1ULL << (63 - __builtin_clzll(top)) : 0;
		} else if (op->code == OP_STRING || op->code == OP_COUNTED_STRING) {
			struct value string = { .format = FORMAT_STRING, .string = (uint8_t)op->format };
			bool ends_at_zero = op->code == OP_STRING;
			if (!read_string(source, ends_at_zero ? top : below, ends_at_zero ? op->operand : top,
					 ends_at_zero, &strings[op->format], &string))
				break;
			slots[op->slot] = string;
			*stored |= 1U << op->slot;
			return op;
		} else if (op->code == OP_CONSTANT) {
			top = op->operand;
		} else if (op->code == OP_ADDRESS) {
			top = source->address + op->operand;
		} else if (op->code == OP_OFFSET) {
			top += op->operand;
		} else if (op->code == OP_SHIFT_DOWN) {
			top >>= op->operand % 64;
		} else if (op->code == OP_CLAMP) {
			top = LESSER(top, op->operand);
		} else if (op->code == OP_ABOVE) {
			if (top <= op->operand)
				break;
		} else if (op->code == OP_KEPT) {
			if (!(*stored >> op->slot & 1))
				break;
			top = slots[op->slot].bits;
		} else if (op->code == OP_PICK) {
			if (op->operand >= depth)
				break;
			top = stack[(depth - 1 - op->operand) % VALUE_STACK_DEPTH];
		} else {
			top = combine(op->code, below, top);
		}
		top = value_op_extend(op, top);
		if (op->flags & OP_STORES) {
			slots[op->slot] = value_op_number(op, top);
			*stored |= 1U << op->slot;
			return op;
		}
	}
	while (!(op->flags & OP_STORES))
		op++;
	return op;
}
