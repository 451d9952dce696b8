// Three sources tell where a parameter is on entry: its location in DWARF, the prologue that fills the slot which DWARF
// names, and the calling convention. Each is wrong in some builds, so which of them counts depends on the compiler.
#include "region/parameters.h"

#include "binary/entries.h"
#include "binary/scopes.h"
#include "binary/symbols.h"
#include "region/passing.h"

static bool is_argument_register(const struct convention *convention, const struct fragment *fragment, unsigned *index)
{
	for (*index = 0; *index < convention->argument_count; ++*index)
		if (fragment_is_at_register(fragment, convention->arguments[*index]))
			return true;
	return false;
}

static bool is_on_stack(const struct fragment *fragment)
{
	const struct value_op *first = fragment->expression.ops;
	return first->code == OP_REGISTER && first->operand == arch_register_index(arch.dwarf_sp);
}

// Whether the first has all that the second has, in whatever place.
static bool has_as_much(const struct fragment *place, const struct fragment *other)
{
	FOR_EACH(fragment, other)
		if (!place_find(place, fragment->offset, 1) ||
		    !place_find(place, fragment->offset + fragment->size - 1, 1))
			return false;
	return true;
}

// Whether a place that DWARF gives begins where the convention puts those bytes.
static bool agrees_with_convention(const struct parameter *parameter)
{
	FOR_EACH(fragment, parameter->place)
		FOR_EACH(passed, parameter->passed)
			if (fragment->offset == passed->offset)
				return fragments_agree(fragment, passed);
	return false;
}

static void place_by_convention(struct parameter *parameter)
{
	arrfree(parameter->place);
	parameter->place = COPY_OF(parameter->passed);
}

// LLVM passes a bool, or an enum of two, as one bit, and says so with masks. They become a cut of the register.
static bool fold_masks(struct expression *expression)
{
	uint64_t mask = UINT64_MAX;
	for (size_t i = 1; i < expression->count; i += 2) {
		const struct value_op *op = &expression->ops[i];
		if (i + 1 == expression->count || op->code != OP_CONSTANT || op[1].code != OP_AND)
			return false;
		mask &= op->operand;
	}
	if (mask != 1)
		return false;
	expression->count = 1;
	expression_narrow(expression, 1, false);
	return true;
}

static void place_by_dwarf(struct call_view *view, struct parameter *parameter)
{
	struct located located = locate_variable(&view->viewpoint, &parameter->instance, parameter->type.size);
	unsigned index;
	bool is_flag = parameter->type.kind == TYPE_BOOL || parameter->type.kind == TYPE_ENUM;
	if (is_flag && arrlen(located.place) == 1 && fold_masks(&located.place->expression))
		located.is_computed = false;
	// LLVM drops the first location if the function changes the parameter before its first instruction.
	bool is_changed = view->signature.is_by_llvm && located.is_computed && parameter->type.kind != TYPE_BOOL;
	// A register variable has its one location only after the prologue.
	FOR_EACH(fragment, located.place)
		is_changed |= !located.is_from_list && fragment->expression.count == 1 &&
			      fragment->expression.ops->code == OP_REGISTER && !is_on_stack(fragment) &&
			      !is_argument_register(view->convention, fragment, &index);
	// Some conventions have the callee store its registers in the caller's frame.
	bool is_homed = located.homed && !(parameter->passed && is_on_stack(parameter->passed));
	if (!is_changed)
		parameter->place = is_homed ? TAKE(located.homed) : TAKE(located.place);
	located_release(&located);
}

// gcc's locations are exact, and it changes no convention without renaming the function.
static void place_for_gcc(struct call_view *view)
{
	bool keeps_convention = !view->opening->is_clone && !view->opening->is_named_clone;
	FOR_EACH(parameter, view->signature.parameters) {
		place_by_dwarf(view, parameter);
		keeps_convention &= !parameter->place || !parameter->passed || parameter->place->offset ||
				    parameter->passed->offset || agrees_with_convention(parameter);
	}
	FOR_EACH(parameter, view->signature.parameters)
		if (keeps_convention && !has_as_much(parameter->place, parameter->passed))
			place_by_convention(parameter);
	// The attribute ms_abi leaves no other trace.
	FOR_EACH(parameter, view->signature.parameters)
		if (!keeps_convention && view->has_own_registers)
			arrfree(parameter->passed);
}

// Two cannot have come in one register, so one has been assigned the other.
static void forget_shared_places(struct call_view *view)
{
	struct parameter *parameters = view->signature.parameters;
	SCOPED(array_free) struct parameter **sharing = NULL;
	unsigned index;
	FOR_EACH(parameter, parameters)
		FOR_EACH(other, parameters)
			if (other != parameter && parameter->place && other->place &&
			    is_argument_register(view->convention, parameter->place, &index) &&
			    fragments_agree(parameter->place, other->place))
				arrput(sharing, parameter);
	FOR_EACH(parameter, sharing)
		arrfree((*parameter)->place);
}

// LLVM drops and splits the parameters of a function whose callers it all knows, under the same name. The convention
// then holds only as far as DWARF bears it out.
static void place_for_llvm(struct call_view *view, bool is_exported)
{
	bool keeps_convention = true;
	FOR_EACH(parameter, view->signature.parameters)
		place_by_dwarf(view, parameter);
	forget_shared_places(view);
	FOR_EACH(parameter, view->signature.parameters) {
		bool is_used = parameter->instance.addr && dwarf_hasattr(&parameter->instance, DW_AT_location);
		bool may_be_split = !type_is_integral(&parameter->type) && arrlen(parameter->passed) == 1 &&
				    parameter->passed->is_in_memory && !is_on_stack(parameter->passed);
		if (parameter->is_passed && is_exported)
			place_by_convention(parameter);
		else if (keeps_convention && is_used &&
			 (parameter->place ? agrees_with_convention(parameter) : !may_be_split) &&
			 !has_as_much(parameter->place, parameter->passed))
			place_by_convention(parameter);
		keeps_convention &= parameter->is_passed && (!parameter->passed || agrees_with_convention(parameter));
	}
}

// Go's DWARF leaves out blank parameters, the dictionary of a generic function, and the padding between pieces. So it
// only tells in which register a parameter starts, and the convention tells the rest.
static void place_for_go(struct call_view *view)
{
	const struct convention *go = &arch_go_convention;
	struct argument_space space = { 0 };
	FOR_EACH(parameter, view->signature.parameters) {
		struct located located = locate_variable(&view->viewpoint, &parameter->instance, parameter->type.size);
		const struct fragment *described = located.homed ? located.homed : located.place;
		unsigned first = go->argument_count, count = 0, index;
		FOR_EACH(fragment, described) {
			if (!fragment->is_in_memory && is_argument_register(go, fragment, &index)) {
				first = LESSER(first, index);
				count++;
			}
		}
		bool is_anchored = count && first >= space.registers;
		bool follows_on = first == space.registers;
		space.registers = is_anchored ? first : space.registers;
		pass_as_go(view->opening->binary, go->arguments, &space, parameter);
		if (!parameter->is_passed && located.place && is_on_stack(located.place) && !located.place->offset)
			place_add(&parameter->place, 0, parameter->type.size, true, located.place->expression);
		else if (is_anchored && (follows_on || count == arrlenu(parameter->passed)))
			place_by_convention(parameter);
		else
			arrfree(parameter->passed);
		located_release(&located);
	}
}

static void pass_by_language(struct call_view *view, Dwarf_Die *function)
{
	struct signature *signature = &view->signature;
	struct argument_space space = { 0 };
	struct binary *bin = view->opening->binary;
	if (entry_number(function, DW_AT_calling_convention, DW_CC_normal) != DW_CC_normal)
		return;
	// A function of Rust's that has kept its plain name is there for C to call.
	if (signature->language == LANGUAGE_RUST && entry_string(function, DW_AT_linkage_name))
		pass_as_rust(bin, signature);
	else if (signature->language == LANGUAGE_RUST || signature->language == LANGUAGE_C)
		pass_as_c(bin, signature);
	else if (signature->language == LANGUAGE_GO)
		FOR_EACH(result, signature->results)
			pass_as_go(bin, arch_go_convention.results, &space, result);
	else if (signature->results && type_is_integral(&signature->results->type))
		place_add(&signature->results->passed, 0, 8, false,
			  expression_of_register(arch_c_convention.results[0]));
}

static void view_function(struct call_view *view, const struct symbol *symbol)
{
	struct signature *signature = &view->signature;
	const struct opening *opening = view->opening;
	prologue_trace(opening->binary, opening->address, view->convention, &view->prologue);
	view->viewpoint.prologue = &view->prologue;
	pass_by_language(view, view->scopes);
	if (signature->language == LANGUAGE_GO && view->has_own_registers)
		place_for_go(view);
	else if (signature->language == LANGUAGE_GO)
		FOR_EACH(parameter, signature->parameters)
			place_by_dwarf(view, parameter);
	else if (signature->is_by_llvm)
		place_for_llvm(view,
			       symbol && symbol->is_global && !opening->is_clone && signature->language == LANGUAGE_C);
	else
		place_for_gcc(view);
	FOR_EACH(result, signature->results)
		if (opening->kind == OPENING_FUNCTION && (view->has_own_registers || opening->keeps_result))
			place_by_convention(result);
	FOR_EACH(parameter, signature->parameters)
		if (opening->is_named_clone)
			arrfree(parameter->passed);
}

// Without optimisation, all of a function's variables stay in its frame.
static bool is_unoptimised(struct call_view *view)
{
	bool has_any = false;
	FOR_EACH_CHILD(die, &view->viewpoint.function) {
		Dwarf_Attribute attribute;
		struct cursor expression;
		if (dwarf_tag(&die) != DW_TAG_formal_parameter && dwarf_tag(&die) != DW_TAG_variable)
			continue;
		if (!entry_block(dwarf_attr(&die, DW_AT_location, &attribute), &expression))
			return false;
		uint64_t op = cursor_fixed(&expression, 1);
		if (op >= DW_OP_reg0 && op <= DW_OP_reg31)
			return false;
		has_any |= op == DW_OP_fbreg && dwarf_tag(&die) == DW_TAG_formal_parameter;
	}
	return has_any && view->signature.language == LANGUAGE_C;
}

static void view_copy(struct call_view *view)
{
	pass_by_language(view, view->scopes);
	FOR_EACH(parameter, view->signature.parameters) {
		struct located located = locate_variable(&view->viewpoint, &parameter->instance, parameter->type.size);
		// The optimiser may fill a slot of the frame at any time before its first use.
		if (located.is_from_list || !located.is_in_frame || is_unoptimised(view))
			parameter->place = TAKE(located.place);
		located_release(&located);
	}
}

// Go's names all have a package, which those of the C code in the same program do not.
static bool is_go_code(const struct binary *bin, const struct symbol *symbol)
{
	struct name as_c = { .raw = symbol ? symbol->name.raw : "" };
	return bin->is_go && strchr(as_c.raw, '.') && !name_is_clone(&as_c);
}

// Assembly takes its arguments on the stack, and so did all code before Go 1.17.
static bool has_go_registers(const struct call_view *view, const struct symbol *symbol)
{
	const char *producer = view->viewpoint.unit ? entry_string(&view->viewpoint.unit->die, DW_AT_producer) : NULL;
	return !(symbol && text_ends(symbol->name.raw, ".abi0")) && (!producer || strstr(producer, "regabi"));
}

void call_view_open(const struct opening *opening, struct call_view *out)
{
	struct binary *bin = opening->binary;
	struct viewpoint *viewpoint = &out->viewpoint;
	const struct symbol *symbol = binary_symbol_around(bin, opening->address);
	uint64_t entry = 0;
	*out = (struct call_view){
		.opening = opening,
		.viewpoint = { .binary = bin, .point = { opening->address, opening->view }, .site = opening->site }
	};
	bool is_described =
		binary_function_entry_at(bin, opening->address, &viewpoint->unit, &viewpoint->function, &entry);
	if (opening->copy) {
		viewpoint->unit = opening->copy->unit;
		arrput(out->scopes, opening->copy->die);
	} else if (is_described && entry == opening->address) {
		arrput(out->scopes, viewpoint->function);
	} else if (opening->kind == OPENING_RANGE) {
		out->scopes = binary_scopes_at(bin, opening->address).entries;
	}
	if (out->scopes)
		signature_read(bin, viewpoint->unit, out->scopes, &out->signature);
	bool is_go = out->scopes ? out->signature.language == LANGUAGE_GO : is_go_code(bin, symbol);
	out->convention = is_go ? &arch_go_convention : &arch_c_convention;
	out->has_own_registers =
		opening->kind == OPENING_FUNCTION && !opening->is_clone && (!is_go || has_go_registers(out, symbol));
	if (out->scopes && opening->copy)
		view_copy(out);
	else if (out->scopes && entry == opening->address)
		view_function(out, symbol);
}

void call_view_release(struct call_view *view)
{
	signature_release(&view->signature);
	prologue_release(&view->prologue);
	arrfree(view->scopes);
}
