#include "region/value_roots.h"

#include "binary/debug_files.h"
#include "binary/definitions.h"
#include "binary/entries.h"
#include "binary/symbols.h"

static const struct type untyped = { .kind = TYPE_INTEGER, .is_signed = true, .size = 8 };

char *names_as_text(char *const *names)
{
	enum { MOST_LISTED = 100 };
	size_t count = arrlenu(names), listed = LESSER(count, (size_t)MOST_LISTED);
	char *text = text_copy("");
	for (size_t i = 0; i < listed; i++)
		text_append(&text, "%s%s", !i ? "" : i + 1 == count ? " and " : ", ", names[i]);
	if (listed < count)
		text_append(&text, " and %zu more", count - listed);
	return text;
}

struct object object_of_parameter(const struct parameter *parameter)
{
	return (struct object){ .place = COPY_OF(parameter->place),
				.part.type = parameter->type,
				.is_in_vector = parameter->type.kind == TYPE_FLOAT && !parameter->place };
}

static struct object object_of_register(uint8_t number, bool is_readable)
{
	struct object object = { .part.type = untyped, .is_untyped = true };
	if (is_readable)
		place_add(&object.place, 0, 8, false, expression_of_register(number));
	return object;
}

// Of a parameter that takes several registers, argN alone is the part in that one.
static struct object object_in_register(struct call_view *view, const struct parameter *parameter,
					const struct fragment *passed, const struct value_syntax *syntax)
{
	struct parameter as_passed = *parameter;
	as_passed.place = view->keeps_convention ? parameter->passed : parameter->place;
	struct object object = object_of_parameter(&as_passed);
	if (!passed->offset && (syntax->steps || syntax->function == FUNCTION_STR))
		return object;
	if (passed->is_in_memory) {
		const struct fragment *found = place_find(as_passed.place, 0, 1);
		CLEAR(object.place);
		if (found && found->is_in_memory)
			place_add(&object.place, 0, 8, false, found->expression);
		object.part.type = (struct type){ .kind = TYPE_POINTER, .size = 8 };
		return object;
	}
	if (passed->size == parameter->type.size && parameter->type.kind != TYPE_STRUCT)
		return object;
	struct layout layout = type_layout(view->opening->binary, &parameter->type);
	object.part = (struct member){ .type = untyped, .offset = passed->offset };
	object.part.type.size = passed->size;
	FOR_EACH(scalar, layout.scalars)
		if (scalar->offset == passed->offset && scalar->type.size == passed->size && !scalar->bit_size)
			object.part = *scalar;
	arrfree(layout.scalars);
	return object;
}

// argN is the parameter that the convention puts in that register, wherever a clone or a copy has it.
static struct object find_argument(struct call_view *view, const struct value_syntax *syntax)
{
	uint8_t number = view->convention->arguments[syntax->argument];
	FOR_EACH(parameter, view->signature.parameters)
		FOR_EACH(passed, parameter->passed)
			if (fragment_is_at_register(passed, number))
				return object_in_register(view, parameter, passed, syntax);
	return object_of_register(number, view->has_own_registers);
}

static struct error *find_result(struct call_view *view, const char *region, struct object *out)
{
	const struct signature *signature = &view->signature;
	if (signature->is_described && !signature->results)
		return error_hint(error_new("'%s' returns nothing", region), "name one of its parameters instead");
	*out = signature->results ? object_of_parameter(signature->results)
				  : object_of_register(view->convention->results[0],
						       view->has_own_registers || view->opening->keeps_result);
	out->is_at_return = true;
	return NULL;
}

static struct error *locate(const struct viewpoint *viewpoint, Dwarf_Die variable, const char *name, struct object *out)
{
	*out = (struct object){ .part.type = type_of(&variable) };
	struct located located = locate_variable(viewpoint, &variable, out->part.type.size);
	out->place = TAKE(located.place);
	located_release(&located);
	if (located.is_thread_local)
		return error_hint(error_new("'%s' is thread-local, and such variables are not read", name),
				  "name a parameter or another global variable");
	return NULL;
}

static bool is_variable(Dwarf_Die *die)
{
	int tag = dwarf_tag(die);
	return (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter) && entry_string(die, DW_AT_name) &&
	       !dwarf_hasattr(die, DW_AT_declaration);
}

static bool has_fixed_address(Dwarf_Die *variable)
{
	Dwarf_Attribute attribute;
	struct cursor expression;
	uint64_t op = entry_block(dwarf_attr(variable, DW_AT_location, &attribute), &expression)
			      ? cursor_fixed(&expression, 1)
			      : 0;
	return (op == DW_OP_addr || op == DW_OP_addrx || op == DW_OP_GNU_addr_index) &&
	       dwarf_tag(variable) == DW_TAG_variable;
}

// The local variables that have a value by now, the innermost first. Where a call begins, only static ones have.
static Dwarf_Die *locals_in_sight(const struct call_view *view)
{
	bool is_within = view->opening->kind == OPENING_RANGE && !view->viewpoint.prologue;
	Dwarf_Die *locals = NULL;
	for (size_t i = arrlenu(view->scopes); i--;)
		FOR_EACH_CHILD(die, &view->scopes[i])
			if (is_variable(&die) && (is_within || has_fixed_address(&die)))
				arrput(locals, die);
	return locals;
}

static bool ends_in_name(const char *full_name, const char *name)
{
	size_t before = strlen(full_name) - strlen(name);
	return text_ends(full_name, name) && (!before || full_name[before - 1] == ':');
}

// The one in the function's own unit, or else the only one.
static const struct definition *find_global(const struct call_view *view, const char *name)
{
	const char *colon = strrchr(name, ':');
	const struct definition *all = binary_definitions(view->opening->binary, colon ? colon + 1 : name),
				*found = NULL;
	bool is_ambiguous = false;
	FOR_EACH(definition, all) {
		Dwarf_Die die = definition->die;
		if (dwarf_tag(&die) != DW_TAG_variable || !ends_in_name(definition->full_name, name))
			continue;
		bool is_own = definition->unit == view->viewpoint.unit;
		if (is_own && text_equal(definition->full_name, name))
			return definition;
		if (!is_own && !entry_flag(&die, DW_AT_external) && view->signature.language != LANGUAGE_RUST)
			continue;
		is_ambiguous |= found && !text_equal(found->full_name, definition->full_name);
		found = definition;
	}
	return is_ambiguous ? NULL : found;
}

static struct error *locate_global(const struct call_view *view, const struct definition *global, struct object *out)
{
	const struct opening *opening = view->opening;
	const char *symbol = entry_string(&global->die, DW_AT_linkage_name);
	struct viewpoint viewpoint = { .binary = opening->binary, .unit = global->unit, .site = opening->site };
	uint64_t size;
	// The loader makes a library use the program's copy of a variable, and leaves the library's own as it was.
	if (opening->program && opening->program != opening->binary && entry_flag(&global->die, DW_AT_external) &&
	    binary_variable(opening->program, symbol ? symbol : global->full_name, &size))
		return error_hint(error_new("'%s' has been moved from %s into the program, where it is not read",
					    global->full_name, path_base(opening->binary->path)),
				  "name a parameter or a static variable");
	return locate(&viewpoint, global->die, global->full_name, out);
}

static struct error *explain_no_types(const struct call_view *view, const char *region)
{
	struct binary *bin = view->opening->binary;
	const char *problem = binary_debug_problem_at(bin, UNIT_ENTRIES, view->opening->address);
	struct error *err =
		problem ? error_new("%s", problem)
			: error_new("%s has no debug information on the %s of '%s'", path_base(bin->path),
				    view->opening->kind == OPENING_RANGE ? "variables" : "parameters", region);
	if (view->opening->kind == OPENING_RANGE)
		return error_hint(err, "rebuild with -g, or measure a whole function and use arg0 to arg5");
	if (!bin->wants_debug_files)
		return error_hint(err,
				  "use arg0 to arg5, which need none; or write the region as %s@%s, which reads that "
				  "library's debug file if it is installed",
				  region, path_base(bin->path));
	return error_hint(err, "use arg0 to arg5, which need none; or rebuild with -g");
}

static struct error *explain_unknown(const struct call_view *view, const char *name, const char *region,
				     const Dwarf_Die *locals)
{
	SCOPED(strings_free) char **names = NULL;
	bool is_range = view->opening->kind == OPENING_RANGE;
	FOR_EACH(parameter, view->signature.parameters)
		if (parameter->name)
			strings_add_once(&names, parameter->name);
	FOR_EACH(local, locals)
		if (is_range)
			strings_add_once(&names, entry_string(local, DW_AT_name));
	SCOPED(free) char *list = names_as_text(names);
	struct error *err = error_new("'%s' has no %s '%s'", region, is_range ? "variable" : "parameter", name);
	if (!names)
		return error_hint(err, "it has none with a name; there are also arg0 to arg5, retval and caller");
	return error_hint(err, "it has %s", list);
}

static struct error *find_named(struct call_view *view, const struct value_syntax *syntax, const char *region,
				struct object *out, size_t *steps_used)
{
	const struct signature *signature = &view->signature;
	SCOPED(array_free) Dwarf_Die *locals = locals_in_sight(view);
	bool is_range = view->opening->kind == OPENING_RANGE;
	FOR_EACH(parameter, signature->parameters) {
		if ((!is_range || view->viewpoint.prologue) && parameter->name &&
		    text_equal(parameter->name, syntax->name)) {
			*out = object_of_parameter(parameter);
			return NULL;
		}
	}
	FOR_EACH(result, signature->results) {
		if (!is_range && result->name && text_equal(result->name, syntax->name)) {
			*out = object_of_parameter(result);
			out->is_at_return = true;
			return NULL;
		}
	}
	FOR_EACH(local, locals)
		if (text_equal(entry_string(local, DW_AT_name), syntax->name))
			return locate(&view->viewpoint, *local, syntax->name, out);
	if (!signature->is_described)
		return explain_no_types(view, region);
	const struct definition *global = find_global(view, syntax->name);
	if (!global && signature->language == LANGUAGE_GO && syntax->steps && syntax->steps->member) {
		SCOPED(free) char *in_package = text_format("%s.%s", syntax->name, syntax->steps->member);
		global = find_global(view, in_package);
		*steps_used = global != NULL;
	}
	return global ? locate_global(view, global, out) : explain_unknown(view, syntax->name, region, locals);
}

struct error *value_find_root(struct call_view *view, const struct value_syntax *syntax, const char *region,
			      struct object *out, size_t *steps_used)
{
	*steps_used = 0;
	if (syntax->root == ROOT_NAME)
		return find_named(view, syntax, region, out, steps_used);
	if (view->opening->kind == OPENING_RANGE)
		return error_hint(
			error_new("'%s' is a range, and %s belongs to a function's call", region, syntax->name),
			"name a variable, which is read where the range starts");
	if (syntax->root == ROOT_RESULT)
		return find_result(view, region, out);
	*out = find_argument(view, syntax);
	if (syntax->is_words) {
		out->part.type = untyped;
		out->is_words = true;
	}
	return NULL;
}
