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

// How many of the fragments that the convention gives DWARF bears out. -1 if it has one of them elsewhere.
static ptrdiff_t count_agreeing(const struct fragment *place, const struct fragment *convention)
{
	ptrdiff_t count = 0;
	FOR_EACH(fragment, place) {
		FOR_EACH(passed, convention) {
			if (fragment->offset == passed->offset && !fragments_agree(fragment, passed))
				return -1;
			count += fragment->offset == passed->offset;
		}
	}
	return count;
}

static void place_by_convention(struct parameter *parameter)
{
	arrfree(parameter->place);
	parameter->place = COPY_OF(parameter->passed);
}

// A register variable has its one location only after the prologue.
static bool holds_only_later(const struct call_view *view, const struct located *located)
{
	unsigned index;
	FOR_EACH(fragment, located->place)
		if (!located->is_from_list && fragment->expression.count == 1 &&
		    fragment->expression.ops->code == OP_REGISTER && !is_on_stack(fragment) &&
		    !is_argument_register(view->convention, fragment, &index))
			return true;
	return false;
}

// Returns whether DWARF has it in the frame, where it may not have been found.
static bool place_by_dwarf(struct call_view *view, struct parameter *parameter)
{
	struct located located = locate_variable(&view->viewpoint, &parameter->instance, parameter->type.size);
	// Some conventions have the callee store its registers in the caller's frame.
	bool is_homed = located.homed && !(parameter->passed && is_on_stack(parameter->passed));
	if (!holds_only_later(view, &located))
		parameter->place = is_homed ? TAKE(located.homed) : TAKE(located.place);
	located_release(&located);
	return located.is_in_frame;
}

// gcc's locations are exact, and it changes no convention without renaming the function. Without optimisation the same
// is true of LLVM.
static void place_by_exact_dwarf(struct call_view *view)
{
	bool keeps_convention = !view->opening->is_clone && !view->opening->is_named_clone;
	FOR_EACH(parameter, view->signature.parameters) {
		place_by_dwarf(view, parameter);
		keeps_convention &= count_agreeing(parameter->place, parameter->passed) >= 0;
	}
	FOR_EACH(parameter, view->signature.parameters)
		if (keeps_convention && !has_as_much(parameter->place, parameter->passed))
			place_by_convention(parameter);
	// The attribute ms_abi leaves no other trace, and nor does an unused parameter that LLVM has not described.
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

// LLVM drops the first location of a parameter that the function changes before its first instruction. What is then
// left is worked out from the register that it came in. A flag or a member is rightly a few bits of one.
static void undo_changes(struct parameter *parameter)
{
	bool may_be_cut = parameter->type.kind != TYPE_INTEGER && parameter->type.kind != TYPE_POINTER;
	for (size_t i = arrlenu(parameter->place); i--;) {
		struct fragment *fragment = &parameter->place[i];
		struct expression *expression = &fragment->expression;
		const struct fragment *passed = place_find(parameter->passed, fragment->offset, fragment->size);
		size_t registers = 0;
		for (size_t op = 0; op < expression->count; op++)
			registers += expression->ops[op].code == OP_REGISTER;
		if (fragment->is_in_memory || expression->ops->code == OP_ADDRESS || expression->count == 1 ||
		    is_on_stack(fragment) || (may_be_cut && fragment_is_cut_from_register(fragment)))
			continue;
		expression->count = expression->depth = 1;
		if (registers == 1 && passed && fragments_agree(fragment, passed))
			*expression = passed->expression;
		else
			arrdel(parameter->place, i);
	}
}

// LLVM drops and splits the parameters of a function whose callers it all knows, under the same name. The convention
// then holds only up to the last register that DWARF bears out, and on the stack if it holds for all before.
static void place_for_llvm(struct call_view *view)
{
	struct parameter *parameters = view->signature.parameters;
	SCOPED(free) bool *is_in_frame = allocate(arrlenu(parameters) + 1, sizeof *is_in_frame);
	size_t confirmed = 0;
	for (size_t i = 0; i < arrlenu(parameters); i++) {
		is_in_frame[i] = place_by_dwarf(view, &parameters[i]);
		undo_changes(&parameters[i]);
	}
	forget_shared_places(view);
	for (size_t i = 0; i < arrlenu(parameters) && parameters[i].is_passed; i++) {
		const struct fragment *passed = parameters[i].passed;
		ptrdiff_t agreeing = count_agreeing(parameters[i].place, passed);
		bool is_stacked = passed && is_on_stack(passed);
		if (agreeing < 0 || (is_stacked && !agreeing && !(confirmed == i && is_in_frame[i])))
			break;
		if (passed ? agreeing == arrlen(passed) || is_stacked : confirmed == i)
			confirmed = i + 1;
	}
	// Callers pass anything for one that is never used, and may pass what a pointer leads to in its stead.
	for (size_t i = 0; i < confirmed; i++)
		if ((parameters[i].place || is_in_frame[i]) && !has_as_much(parameters[i].place, parameters[i].passed))
			place_by_convention(&parameters[i]);
}

static bool has_any_of(const struct fragment *place, const struct fragment *wanted)
{
	FOR_EACH(fragment, place)
		if (fragment->offset < wanted->offset + wanted->size &&
		    wanted->offset < fragment->offset + fragment->size)
			return true;
	return false;
}

static bool is_in_another_register(struct call_view *view, struct parameter *parameter)
{
	unsigned index;
	place_by_dwarf(view, parameter);
	SCOPED(array_free) struct fragment *described = TAKE(parameter->place);
	return described && is_argument_register(view->convention, described, &index) &&
	       count_agreeing(described, parameter->passed) < 0;
}

// Other code may call it, so it keeps the convention, which is surer than LLVM's locations. But callers pass anything
// for what the function never uses, and DWARF has no location for that.
static void place_for_exported(struct call_view *view)
{
	FOR_EACH(parameter, view->signature.parameters) {
		bool is_in_frame = place_by_dwarf(view, parameter);
		if (!parameter->is_passed) {
			undo_changes(parameter);
			continue;
		}
		SCOPED(array_free) struct fragment *described = TAKE(parameter->place);
		bool is_used = parameter->instance.addr && dwarf_hasattr(&parameter->instance, DW_AT_location);
		FOR_EACH(passed, parameter->passed)
			if (is_in_frame ||
			    (passed->size >= parameter->type.size ? is_used : has_any_of(described, passed)))
				arrput(parameter->place, *passed);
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
	uint64_t convention = entry_number(function, DW_AT_calling_convention, DW_CC_normal);
	if (convention != DW_CC_normal && convention != DW_CC_nocall)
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

// gcc records its options, and LLVM describes the calls of optimised code alone. As a function may have options of its
// own, all its variables must also stay in its frame.
static bool is_unoptimised(struct call_view *view)
{
	Dwarf_Die *function = &view->viewpoint.function;
	if (view->signature.language != LANGUAGE_C || !function->addr)
		return false;
	const char *producer = entry_string(unit_entries(view->opening->binary, view->viewpoint.unit), DW_AT_producer);
	if (view->signature.is_by_llvm
		    ? dwarf_hasattr(function, DW_AT_call_all_calls) || dwarf_hasattr(function, DW_AT_GNU_all_call_sites)
		    : !strstr(producer, " -g") || (strstr(producer, " -O") && !strstr(producer, " -O0")))
		return false;
	FOR_EACH_CHILD(die, function) {
		Dwarf_Attribute attribute;
		struct cursor expression;
		if (dwarf_tag(&die) != DW_TAG_formal_parameter && dwarf_tag(&die) != DW_TAG_variable)
			continue;
		if (!entry_block(dwarf_attr(&die, DW_AT_location, &attribute), &expression))
			return false;
		uint64_t op = cursor_fixed(&expression, 1);
		if (op >= DW_OP_reg0 && op <= DW_OP_reg31)
			return false;
	}
	return true;
}

static void place_results(struct call_view *view)
{
	// This is how LLVM marks a function that has lost a parameter or its result.
	bool may_be_dropped = entry_number(view->scopes, DW_AT_calling_convention, 0) == DW_CC_nocall;
	FOR_EACH(result, view->signature.results) {
		place_by_convention(result);
		if (result->place && result->place->is_in_memory)
			result->place->expression.ops->code = OP_KEPT;
		else if (may_be_dropped)
			arrfree(result->place);
	}
}

static void view_function(struct call_view *view, const struct symbol *symbol)
{
	struct signature *signature = &view->signature;
	const struct opening *opening = view->opening;
	bool is_exact = !signature->is_by_llvm || is_unoptimised(view);
	view->keeps_convention = signature->language == LANGUAGE_C && !opening->is_clone && symbol && symbol->is_global;
	view->is_result_sure = is_exact || view->keeps_convention;
	prologue_trace(opening->binary, opening->address, view->convention, &view->prologue);
	view->viewpoint.prologue = &view->prologue;
	pass_by_language(view, view->scopes);
	FOR_EACH(parameter, signature->parameters)
		view->keeps_convention =
			view->keeps_convention && (is_exact || !is_in_another_register(view, parameter));
	if (signature->language == LANGUAGE_GO && view->has_own_registers)
		place_for_go(view);
	else if (signature->language == LANGUAGE_GO)
		FOR_EACH(parameter, signature->parameters)
			place_by_dwarf(view, parameter);
	else if (!is_exact && view->keeps_convention)
		place_for_exported(view);
	else if (!is_exact)
		place_for_llvm(view);
	else
		place_by_exact_dwarf(view);
	if (opening->kind == OPENING_FUNCTION && (view->has_own_registers || opening->keeps_result))
		place_results(view);
	FOR_EACH(parameter, signature->parameters)
		if (opening->is_named_clone)
			arrfree(parameter->passed);
}

// An optimiser may fill a parameter's own slot at any time before its first use, or never. LLVM's lists name only slots
// that are filled. gcc's may name an empty one, also through a register that holds its address.
static bool may_be_unfilled(const struct signature *signature, const struct located *located,
			    const struct fragment *fragment)
{
	if (!fragment->is_in_memory)
		return false;
	return signature->is_by_llvm ? located->is_in_frame && !located->is_from_list
				     : located->is_in_frame || fragment->expression.count == 1;
}

static void view_copy(struct call_view *view)
{
	const struct signature *signature = &view->signature;
	bool is_optimised = !is_unoptimised(view);
	FOR_EACH(parameter, signature->parameters) {
		struct located located = locate_variable(&view->viewpoint, &parameter->instance, parameter->type.size);
		FOR_EACH(fragment, located.place)
			if (!is_optimised || !may_be_unfilled(signature, &located, fragment))
				arrput(parameter->place, *fragment);
		if (signature->is_by_llvm)
			undo_changes(parameter);
		located_release(&located);
	}
	pass_by_language(view, view->scopes);
}

// Those of the function that has the statement, and not of the ones that it is inlined into.
static Dwarf_Die *scopes_in_sight(struct binary *bin, const struct row *row)
{
	struct scopes scopes = binary_scopes_of_row(bin, row);
	size_t first = 0;
	for (size_t i = 1; i < arrlenu(scopes.entries); i++)
		first = scope_is_frame(&scopes, i) ? i : first;
	if (first)
		arrdeln(scopes.entries, 0, first);
	return scopes.entries;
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
	bool is_entry = is_described && entry == opening->address && opening->view <= 0;
	if (opening->copy) {
		viewpoint->unit = opening->copy->unit;
		arrput(out->scopes, opening->copy->die);
	} else if (is_entry) {
		arrput(out->scopes, viewpoint->function);
	} else if (opening->kind == OPENING_RANGE) {
		out->scopes = scopes_in_sight(bin, opening->start);
	}
	if (out->scopes)
		signature_read(bin, viewpoint->unit, out->scopes, &out->signature);
	bool is_go = viewpoint->is_go = out->scopes ? out->signature.language == LANGUAGE_GO : is_go_code(bin, symbol);
	out->convention = is_go ? &arch_go_convention : &arch_c_convention;
	out->has_own_registers =
		opening->kind == OPENING_FUNCTION && !opening->is_clone && (!is_go || has_go_registers(out, symbol));
	if (opening->copy)
		view_copy(out);
	else if (is_entry)
		view_function(out, symbol);
}

void call_view_release(struct call_view *view)
{
	signature_release(&view->signature);
	prologue_release(&view->prologue);
	arrfree(view->scopes);
}
