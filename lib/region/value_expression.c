#include "region/value_expression.h"

#include "arch/convention.h"

static void put(struct expression *expression, struct value_op op)
{
	int depth = expression->depth + (op.code < FIRST_UNARY_OP) - (op.code >= FIRST_BINARY_OP);
	expression->failed |= expression->count == LONGEST_EXPRESSION || depth < 1 || depth > VALUE_STACK_DEPTH ||
			      (op.code == OP_PICK && op.operand >= expression->depth);
	if (expression->failed)
		return;
	expression->ops[expression->count++] = op;
	expression->depth = (uint8_t)depth;
}

void expression_add(struct expression *expression, enum value_opcode code, uint64_t operand)
{
	const struct value_op *last = expression->count ? &expression->ops[expression->count - 1] : NULL;
	if ((code == OP_OFFSET || code == OP_SHIFT_DOWN) && !operand)
		return;
	if ((code == OP_OFFSET || code == OP_LOAD) && last && last->code == OP_OFFSET && last->size == 64) {
		operand += last->operand;
		expression->count--;
	}
	put(expression, (struct value_op){ .code = (uint8_t)code, .size = 64, .operand = operand });
}

void expression_add_register(struct expression *expression, uint64_t dwarf_number)
{
	expression->failed |= arch_register_index(dwarf_number) == NO_REGISTER;
	expression_add(expression, OP_REGISTER, arch_register_index(dwarf_number));
}

void expression_append(struct expression *expression, const struct expression *other)
{
	expression->failed |= other->failed;
	for (size_t i = 0; i < other->count; i++)
		put(expression, other->ops[i]);
}

void expression_narrow(struct expression *expression, uint64_t bits, bool is_signed)
{
	expression->failed |= !expression->count || !bits || bits > 64;
	if (!expression->failed && expression->ops[expression->count - 1].size < bits)
		put(expression, (struct value_op){ .code = OP_OFFSET });
	if (expression->failed)
		return;
	expression->ops[expression->count - 1].size = (uint8_t)bits;
	expression->ops[expression->count - 1].flags = is_signed ? OP_IS_SIGNED : 0;
}

void expression_store(const struct expression *expression, int slot, uint32_t format, struct value_op **code)
{
	if (expression->failed || !expression->count)
		return;
	for (size_t i = 0; i < expression->count; i++)
		arrput(*code, expression->ops[i]);
	arrlast(*code).flags |= OP_STORES;
	arrlast(*code).slot = (uint8_t)slot;
	arrlast(*code).format = format;
}

struct expression expression_of_register(uint64_t dwarf_number)
{
	struct expression expression = { 0 };
	expression_add_register(&expression, dwarf_number);
	return expression;
}

struct expression expression_of_entry_frame(int64_t offset)
{
	struct expression expression = expression_of_register(arch.dwarf_sp);
	expression_add(&expression, OP_OFFSET, arch.entry_frame_offset + (uint64_t)offset);
	return expression;
}

void place_add(struct fragment **place, uint64_t offset, uint64_t size, bool is_in_memory, struct expression expression)
{
	if (!expression.failed && expression.count && size)
		arrput(*place,
		       ((struct fragment){ offset, is_in_memory ? size : LESSER(size, 8U), is_in_memory, expression }));
}

const struct fragment *place_find(const struct fragment *place, uint64_t offset, uint64_t size)
{
	FOR_EACH(fragment, place)
		if (fragment->size == ANY_SIZE || (offset >= fragment->offset && size <= fragment->size &&
						   offset - fragment->offset <= fragment->size - size))
			return fragment;
	return NULL;
}

bool fragment_is_at_register(const struct fragment *fragment, uint64_t dwarf_number)
{
	const struct value_op *op = fragment->expression.ops;
	return fragment->expression.count == 1 && op->code == OP_REGISTER &&
	       op->operand == arch_register_index(dwarf_number);
}

// A fragment on the stack as the address of its bytes, even if a prologue has fetched them from there.
static struct fragment in_memory_if_loaded(struct fragment fragment)
{
	struct expression *expression = &fragment.expression;
	if (!fragment.is_in_memory && expression->ops[expression->count - 1].code == OP_LOAD) {
		fragment.is_in_memory = true;
		expression->count--;
		expression_add(expression, OP_OFFSET, expression->ops[expression->count].operand);
	}
	return fragment;
}

bool fragments_agree(const struct fragment *a, const struct fragment *b)
{
	struct fragment left = in_memory_if_loaded(*a), right = in_memory_if_loaded(*b);
	bool same = left.offset == right.offset && left.is_in_memory == right.is_in_memory &&
		    left.expression.count == right.expression.count;
	for (size_t i = 0; same && i < left.expression.count; i++)
		same = left.expression.ops[i].code == right.expression.ops[i].code &&
		       left.expression.ops[i].operand == right.expression.ops[i].operand;
	return same;
}
