#include "region/passing.h"

#include "binary/sequences.h"

static void add_passing(struct parameter *parameter, struct passing passing, uint64_t offset, uint64_t size)
{
	struct expression first = passing.is_on_stack ? expression_of_entry_frame((int64_t)passing.stack_offset)
						      : expression_of_register(passing.registers[0]);
	if (passing.is_indirect && passing.is_on_stack)
		expression_add(&first, OP_LOAD, 0);
	place_add(&parameter->passed, offset, size, passing.is_indirect || passing.is_on_stack, first);
	if (size > 8 && !passing.is_indirect)
		place_add(&parameter->passed, offset + 8, size - 8, false,
			  expression_of_register(passing.registers[1]));
	parameter->is_passed = true;
}

static struct passed_scalar scalar_of(const struct member *member)
{
	const struct type *type = &member->type;
	bool is_float = type->kind == TYPE_FLOAT;
	return (struct passed_scalar){
		.offset = member->offset,
		.size = member->bit_size ? (member->bit_offset + member->bit_size + 7U) / 8 : type->size,
		.is_float = is_float,
		.is_extended = is_float && type->size == 16 && !(type->name && strstr(type->name, "128")),
		.is_bit_field = member->bit_size,
	};
}

typedef struct passing (*passing_rule)(struct argument_space *space, const struct passed_type *type);

static bool pass_by_c_rule(struct binary *bin, passing_rule rule, struct argument_space *space,
			   struct parameter *parameter)
{
	type_complete(bin, &parameter->type, NULL);
	struct layout layout = type_layout(bin, &parameter->type);
	SCOPED(array_free) struct passed_scalar *scalars = NULL;
	FOR_EACH(member, layout.scalars)
		arrput(scalars, scalar_of(member));
	arrfree(layout.scalars);
	layout.is_nontrivial |= type_is_gnu_string(&parameter->type);
	if (!layout.is_complete && !layout.is_nontrivial)
		return false;
	struct passed_type type = { .size = parameter->type.size,
				    .alignment = layout.alignment,
				    .scalars = scalars,
				    .scalar_count = arrlenu(scalars),
				    .is_aggregate = parameter->type.kind == TYPE_STRUCT,
				    .is_nontrivial = layout.is_nontrivial };
	// A packed structure is aligned less than its members.
	while (type.alignment > 1 && type.size % type.alignment)
		type.alignment /= 2;
	add_passing(parameter, rule(space, &type), 0, parameter->type.is_incomplete ? UINT32_MAX : type.size);
	return true;
}

void pass_as_c(struct binary *bin, struct signature *signature)
{
	struct argument_space space = { 0 };
	if (signature->results && !pass_by_c_rule(bin, arch_pass_result, &space, signature->results))
		return;
	FOR_EACH(parameter, signature->parameters)
		if (!pass_by_c_rule(bin, arch_pass_argument, &space, parameter))
			return;
}

// Rust passes a type that is one scalar or two as those. Returns how many, or -1 for any other type.
static int rust_scalars(struct binary *bin, const struct type *type, struct passed_scalar out[2])
{
	struct layout layout = type_layout(bin, type);
	int count = layout.is_complete && !layout.has_array ? 0 : -1;
	for (size_t i = 0; count >= 0 && i < arrlenu(layout.scalars); i++) {
		struct passed_scalar scalar = scalar_of(&layout.scalars[i]);
		int known = 0;
		while (known < count && out[known].offset != scalar.offset)
			known++;
		if (known == 2 || scalar.size > 8 ||
		    (known < count && (out[known].size != scalar.size || out[known].is_float != scalar.is_float)))
			count = -1;
		else if (known == count)
			out[count++] = scalar;
	}
	arrfree(layout.scalars);
	if (count == 2 && out[0].offset) {
		struct passed_scalar second = out[0];
		out[0] = out[1];
		out[1] = second;
	}
	bool fills = count == 2 ? !out[0].offset && out[0].size <= out[1].offset && type->size <= 2 * out[1].offset
				: count < 0 || type->size == (count ? out[0].size : 0);
	return fills ? count : -1;
}

// A pair of 128-bit numbers is the one thing of more than 16 bytes that is not passed by its address.
static bool is_indirect_in_rust(struct binary *bin, const struct type *type)
{
	struct layout layout = type_layout(bin, type);
	arrfree(layout.scalars);
	return type->size > 32 || (type->size > 16 && layout.is_complete && layout.alignment < 16);
}

static bool pass_rust_result(struct binary *bin, struct argument_space *space, struct parameter *result)
{
	struct passed_scalar scalars[2];
	int count = rust_scalars(bin, &result->type, scalars);
	for (int i = 0, next = 0; i < count; i++)
		if (!scalars[i].is_float)
			place_add(&result->passed, scalars[i].offset, scalars[i].size, false,
				  expression_of_register(arch_c_convention.results[next++]));
	if (count >= 0 || result->type.size <= 8)
		return true;
	if (!is_indirect_in_rust(bin, &result->type))
		return false;
	add_passing(result, arch_pass_result(space, &(struct passed_type){ .is_nontrivial = true }), 0,
		    result->type.size);
	return true;
}

void pass_as_rust(struct binary *bin, struct signature *signature)
{
	struct argument_space space = { 0 };
	if (signature->results && !pass_rust_result(bin, &space, signature->results))
		return;
	FOR_EACH(parameter, signature->parameters) {
		struct passed_scalar scalars[2];
		int count = rust_scalars(bin, &parameter->type, scalars);
		if (count < 0 && parameter->type.size > 8 && !is_indirect_in_rust(bin, &parameter->type))
			return;
		parameter->is_passed = true;
		if (count < 0)
			add_passing(parameter,
				    parameter->type.size > 8 ? convention_pass_address(&space)
							     : convention_pass_words(&space, 1),
				    0, parameter->type.size);
		for (int i = 0; i < count; i++) {
			struct passed_scalar alone = { .size = scalars[i].size, .is_float = scalars[i].is_float };
			struct passed_type type = { alone.size, alone.size, &alone, 1, false, false };
			add_passing(parameter, arch_pass_argument(&space, &type), scalars[i].offset, alone.size);
		}
	}
}

// Each scalar gets a register of its own, if all of them can.
void pass_as_go(struct binary *bin, const uint8_t *registers, struct argument_space *space, struct parameter *parameter)
{
	struct layout layout = type_layout(bin, &parameter->type);
	struct argument_space after = *space;
	FOR_EACH(scalar, layout.scalars) {
		if (scalar->type.kind == TYPE_FLOAT)
			after.floats++;
		else if (after.registers++ < arch_go_convention.argument_count)
			place_add(&parameter->passed, scalar->offset, scalar->type.size, false,
				  expression_of_register(registers[after.registers - 1]));
	}
	arrfree(layout.scalars);
	parameter->is_passed = layout.is_complete && !layout.has_long_array &&
			       after.registers <= arch_go_convention.argument_count &&
			       after.floats <= arch_go_convention.float_count;
	if (parameter->is_passed)
		*space = after;
	else
		arrfree(parameter->passed);
}
