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
	for (size_t i = 0; i < expression->count; i++) {
		arrput(*code, expression->ops[i]);
		arrlast(*code).slot = (uint8_t)slot;
	}
	arrlast(*code).flags |= OP_STORES;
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

bool fragment_is_cut_from_register(const struct fragment *fragment)
{
	const struct expression *expression = &fragment->expression;
	for (size_t i = 1; i < expression->count; i++) {
		const struct value_op *op = &expression->ops[i];
		if (op->code != OP_CONSTANT && op->code != OP_SHIFT_RIGHT && op->code != OP_AND &&
		    (op->code != OP_OFFSET || op->operand))
			return false;
	}
	return !fragment->is_in_memory && expression->ops->code == OP_REGISTER;
}

bool fragments_agree(const struct fragment *a, const struct fragment *b)
{
	const struct expression *left = &a->expression, *right = &b->expression;
	bool is_cut = fragment_is_cut_from_register(a) && fragment_is_cut_from_register(b);
	bool same =
		a->offset == b->offset && a->is_in_memory == b->is_in_memory && (is_cut || left->count == right->count);
	for (size_t i = 0; same && i < (is_cut ? 1 : left->count); i++)
		same = left->ops[i].code == right->ops[i].code && left->ops[i].operand == right->ops[i].operand;
	return same;
}
