#include "region/value_objects.h"

#include "binary/entries.h"
#include "binary/sequences.h"

// The code for a scalar that lies within the object.
static struct expression fetch(const struct object *object, const struct member *scalar)
{
	uint64_t bits = scalar->bit_size ? scalar->bit_size : scalar->type.size * 8;
	uint64_t offset = object->part.offset + scalar->offset, size = (scalar->bit_offset + bits + 7) / 8;
	const struct fragment *fragment = place_find(object->place, offset, size);
	if (!fragment)
		return (struct expression){ .failed = true };
	struct expression expression = fragment->expression;
	if (fragment->is_in_memory) {
		expression_add(&expression, OP_LOAD, offset - fragment->offset);
		expression_narrow(&expression, size * 8, false);
	} else {
		expression_add(&expression, OP_SHIFT_DOWN, (offset - fragment->offset) * 8);
	}
	expression_add(&expression, OP_SHIFT_DOWN, scalar->bit_offset);
	expression_narrow(&expression, bits, scalar->type.is_signed);
	return expression;
}

static struct expression fetch_whole(const struct object *object)
{
	struct member whole = object->part;
	whole.offset = 0;
	return fetch(object, &whole);
}

static void enter(struct object *object, struct member member)
{
	member.offset += object->part.offset;
	object->part = member;
}

static void move_to(struct object *object, struct expression address, struct type type)
{
	CLEAR(object->place);
	place_add(&object->place, 0, ANY_SIZE, true, address);
	object->part = (struct member){ .type = type };
}

static void follow_pointer(struct object *object)
{
	move_to(object, fetch_whole(object), type_target(&object->part.type));
}

static void follow_reference(struct object *object)
{
	if (object->part.type.kind == TYPE_REFERENCE)
		follow_pointer(object);
}

static const char *kind_text(const struct type *type)
{
	static const char *const texts[] = {
		[TYPE_VOID] = "void",
		[TYPE_INTEGER] = "an integer",
		[TYPE_BOOL] = "a bool",
		[TYPE_ENUM] = "an enum",
		[TYPE_POINTER] = "a pointer",
		[TYPE_REFERENCE] = "a reference",
		[TYPE_FLOAT] = "a floating-point number",
		[TYPE_COMPLEX] = "a complex number",
		[TYPE_ARRAY] = "an array",
		[TYPE_STRUCT] = "a structure",
		[TYPE_OTHER] = "of a type that is not read",
	};
	return texts[type->kind];
}

static struct error *complete(struct binary *bin, struct type *type, const char *member)
{
	if (type_complete(bin, type, member))
		return NULL;
	return error_hint(error_new("the debug information of %s has no single definition of '%s'",
				    path_base(bin->path), type->name ? type->name : "the structure"),
			  "build the code that defines it with -g; with clang, add -fstandalone-debug");
}

static struct error *hint_members(struct error *err, struct binary *bin, const struct type *type, const char *typed)
{
	SCOPED(strings_free) char **names = type_member_names(bin, type);
	SCOPED(free) char *list = names_as_text(names);
	struct suggestions suggestions = { .typed = typed };
	FOR_EACH(name, names)
		if (typed)
			suggestions_offer(&suggestions, *name);
	SCOPED(free) char *nearest = suggestions_finish(&suggestions);
	if (!names)
		return error_hint(err, "it has no members that can be read");
	return error_hint(err, "%s%sit has %s", nearest ? nearest : "", nearest ? " " : "", list);
}

static bool find_member(struct binary *bin, const struct type *type, const char *name, struct member *out)
{
	SCOPED(free) char *of_tuple = text_format("__%s", name); // Rust's .0
	return type_member(bin, type, name, out) || (*name <= '9' && type_member(bin, type, of_tuple, out));
}

// As in Go, Rust and gdb, a dot and an arrow both follow pointers.
static struct error *step_to_member(struct binary *bin, struct object *object, const struct value_step *step)
{
	struct type *type = &object->part.type;
	struct member member;
	if (type_smart_pointer(bin, type, &member))
		enter(object, member);
	for (int i = 0; i < MOST_REFERENCES && type->kind == TYPE_POINTER; i++)
		follow_pointer(object);
	if (type->kind != TYPE_STRUCT)
		return error_hint(
			error_new("'%s' has no members, as it is or points to %s", step->operand, kind_text(type)),
			"leave out '%s'", step->member);
	TRY(complete(bin, type, step->member));
	if (!find_member(bin, type, step->member, &member))
		return hint_members(error_new("'%s' has no member '%s'", step->operand, step->member), bin, type,
				    step->member);
	enter(object, member);
	return NULL;
}

// libstdc++'s std::vector, which has two pointers where a slice has a length.
static bool step_into_vector(struct binary *bin, struct object *object, int64_t index)
{
	struct member inner, first, end;
	if (object->part.type.kind != TYPE_STRUCT || !type_member(bin, &object->part.type, "_M_impl", &inner) ||
	    !type_member(bin, &inner.type, "_M_start", &first) || !type_member(bin, &inner.type, "_M_finish", &end) ||
	    first.type.kind != TYPE_POINTER)
		return false;
	struct type element = type_target(&first.type);
	enter(object, inner);
	struct expression address = fetch(object, &first), start = address, bytes = fetch(object, &end);
	expression_append(&bytes, &start);
	expression_add(&bytes, OP_SUBTRACT, 0);
	expression_append(&address, &bytes);
	expression_add(&address, OP_ABOVE, (uint64_t)index * element.size);
	expression_add(&address, OP_DROP, 0);
	move_to(object, address, element);
	return true;
}

static struct error *step_to_element(struct binary *bin, struct object *object, const struct value_step *step)
{
	struct type *type = &object->part.type;
	struct sequence slice;
	struct member pointer;
	uint64_t length;
	if (type_smart_pointer(bin, type, &pointer))
		enter(object, pointer);
	if (type->kind == TYPE_ARRAY) {
		// An array of one element at a structure's end is the old way to write one of any length.
		if (type_length(type, &length) && length > 1 && (uint64_t)step->index >= length)
			return error_hint(error_new("'%s' has %ju elements", step->operand, (uintmax_t)length),
					  "give an index from 0 to %ju", (uintmax_t)length - 1);
		*type = type_target(type);
	} else if (type->kind == TYPE_POINTER) {
		follow_pointer(object);
	} else if (type_sequence(bin, type, &slice)) {
		struct expression address = fetch(object, &slice.data), count = fetch(object, &slice.length);
		expression_append(&address, &count);
		expression_add(&address, OP_ABOVE, (uint64_t)step->index);
		expression_add(&address, OP_DROP, 0);
		move_to(object, address, slice.element);
	} else if (!step_into_vector(bin, object, step->index)) {
		return error_hint(
			error_new("'%s' is %s, and neither a pointer nor an array", step->operand, kind_text(type)),
			"use it as it is");
	}
	if (step->index)
		TRY(complete(bin, type, NULL));
	if (type->kind == TYPE_VOID || (step->index && !type->size))
		return error_hint(error_new("the type of what '%s' points to is not known", step->operand),
				  "use the pointer itself, or str() if it is a string");
	object->part.offset += (uint64_t)step->index * type->size;
	return NULL;
}

struct error *object_step(struct binary *bin, struct object *object, const struct value_step *step)
{
	if (object->is_words && step->kind != STEP_MEMBER) {
		move_to(object, fetch_whole(object), object->part.type);
		object->part.offset = (uint64_t)step->index * object->part.type.size;
		return NULL;
	}
	if (object->is_untyped)
		return error_hint(
			error_new("the type of '%s' is not known", step->operand),
			"members and targets need debug information; without it there are %s, str(%s) and log2(%s)",
			step->operand, step->operand, step->operand);
	follow_reference(object);
	return (step->kind == STEP_MEMBER ? step_to_member : step_to_element)(bin, object, step);
}

static uint64_t cut_to(uint64_t word, uint64_t size, bool is_signed)
{
	uint64_t mask = size < 8 ? (1ULL << size * 8) - 1 : UINT64_MAX, sign = is_signed ? mask ^ mask >> 1 : 0;
	return ((word & mask) ^ sign) - sign;
}

static void add_enumerator(struct type_format *format, uint64_t bits, const char *name)
{
	if (name)
		arrput(format->enumerators, ((struct enumerator){ bits, text_copy(name) }));
}

static uint32_t format_of(struct type *type, struct value_formats *formats)
{
	struct type_format format = { .is_signed = type->is_signed };
	if (type->kind == TYPE_INTEGER)
		return FORMAT_UNSIGNED;
	if (type->kind == TYPE_POINTER || type->kind == TYPE_REFERENCE)
		return FORMAT_POINTER;
	if (type->kind == TYPE_FLOAT) {
		format.float_size = (uint8_t)type->size;
	} else if (type->kind == TYPE_BOOL) {
		add_enumerator(&format, 0, "false");
		add_enumerator(&format, 1, "true");
	} else {
		FOR_EACH_CHILD(die, &type->die)
			if (dwarf_tag(&die) == DW_TAG_enumerator)
				add_enumerator(
					&format,
					cut_to(entry_number(&die, DW_AT_const_value, 0), type->size, type->is_signed),
					entry_string(&die, DW_AT_name));
	}
	return value_formats_add(formats, format);
}

// One variant of a Rust enum may have no tag of its own, and stand for all that the others leave. Those have a run of
// numbers, so whatever is outside that run is made the one after it.
static void read_variant(const struct object *object, struct member tag, Dwarf_Die *variants,
			 struct value_formats *formats, struct reading *out)
{
	struct type_format format = { 0 };
	const char *untagged = NULL;
	uint64_t lowest = UINT64_MAX, highest = 0;
	FOR_EACH_CHILD(variant, variants) {
		Dwarf_Die member;
		if (dwarf_tag(&variant) != DW_TAG_variant || dwarf_child(&variant, &member) != 0)
			continue;
		if (!dwarf_hasattr(&variant, DW_AT_discr_value)) {
			untagged = entry_string(&member, DW_AT_name);
			continue;
		}
		uint64_t number = cut_to(entry_number(&variant, DW_AT_discr_value, 0), tag.type.size, false);
		add_enumerator(&format, number, entry_string(&member, DW_AT_name));
		lowest = LESSER(lowest, number);
		highest = GREATER(highest, number);
	}
	tag.type.is_signed = false;
	out->expression = fetch(object, &tag);
	if (untagged) {
		FOR_EACH(enumerator, format.enumerators)
			enumerator->bits -= lowest;
		add_enumerator(&format, highest - lowest + 1, untagged);
		expression_add(&out->expression, OP_OFFSET, -lowest);
		expression_add(&out->expression, OP_CLAMP, highest - lowest + 1);
	}
	out->format = value_formats_add(formats, format);
}

// A structure that only wraps a number, such as an atomic or a duration, stands for that number.
static void unwrap(struct binary *bin, struct object *object)
{
	if (object->part.type.kind != TYPE_STRUCT || object->part.type.size > 8)
		return;
	struct layout layout = type_layout(bin, &object->part.type);
	if (layout.is_complete && arrlen(layout.scalars) == 1 && !layout.has_array && !layout.scalars->bit_size)
		enter(object, *layout.scalars);
	arrfree(layout.scalars);
}

static bool is_text(struct binary *bin, const struct type *type)
{
	struct sequence sequence;
	struct type element = type->kind == TYPE_ARRAY ? type_target(type) : (struct type){ 0 };
	if (type_sequence(bin, type, &sequence))
		element = sequence.element;
	return element.kind == TYPE_INTEGER && element.size == 1;
}

static struct error *explain_no_scalar(struct binary *bin, struct type *type, const char *text)
{
	struct error *err = error_new("'%s' is %s, and not one number", text, kind_text(type));
	if (is_text(bin, type))
		return error_hint(err, "use str(%s) for its text", text);
	if (type->kind == TYPE_ARRAY)
		return error_hint(err, "name an element, as in %s[0]", text);
	return type->kind == TYPE_STRUCT ? hint_members(err, bin, type, NULL) : error_hint(err, "name another value");
}

static bool is_read_through(const struct type *reference)
{
	struct type target = type_target(reference);
	return type_is_integral(&target) || target.kind == TYPE_FLOAT;
}

struct error *object_read(struct binary *bin, struct object *object, const char *text, struct value_formats *formats,
			  struct reading *out)
{
	struct type *type = &object->part.type;
	struct member tag;
	Dwarf_Die variants;
	// A reference to a structure is shown as its address.
	if (type->kind == TYPE_REFERENCE && (!formats || is_read_through(type)))
		follow_reference(object);
	if (formats && type_discriminant(type, &tag, &variants)) {
		read_variant(object, tag, &variants, formats, out);
		return NULL;
	}
	unwrap(bin, object);
	if (object->is_in_vector)
		return error_hint(
			error_new("'%s' is a floating-point number in a vector register, and those are not read", text),
			"name an integer, or a floating-point member that a pointer leads to");
	if (!type_is_integral(type) && type->kind != TYPE_FLOAT)
		return explain_no_scalar(bin, type, text);
	if (type->size > 8 || (type->kind == TYPE_FLOAT && type->size < 4))
		return error_hint(
			error_new("'%s' has %ju bits, and such numbers are not read", text, (uintmax_t)type->size * 8),
			"name another value");
	if (!formats && (type->kind == TYPE_FLOAT || type->kind == TYPE_POINTER))
		return error_hint(error_new("'%s' is %s, and not an integer", text, kind_text(type)),
				  "name a size or a count");
	out->expression = fetch_whole(object);
	// Optimisers pass a bool as one bit, and may leave anything in the others.
	if (type->kind == TYPE_BOOL)
		expression_narrow(&out->expression, 1, false);
	out->format = formats ? format_of(type, formats) : FORMAT_UNSIGNED;
	return NULL;
}

struct error *object_read_string(struct binary *bin, struct object *object, const char *text, struct expression *out)
{
	struct type *type = &object->part.type;
	struct sequence sequence;
	uint64_t length;
	follow_reference(object);
	struct type target = type->kind == TYPE_POINTER ? type_target(type) : (struct type){ 0 };
	if (is_text(bin, &target))
		follow_pointer(object);
	if (is_text(bin, type) && type_sequence(bin, type, &sequence)) {
		struct expression count = fetch(object, &sequence.length);
		*out = fetch(object, &sequence.data);
		expression_append(out, &count);
		expression_add(out, OP_COUNTED_STRING, 0);
	} else if (is_text(bin, type)) {
		const struct fragment *fragment = place_find(object->place, object->part.offset, 1);
		*out = fragment && fragment->is_in_memory ? fragment->expression
							  : (struct expression){ .failed = true };
		expression_add(out, OP_OFFSET, fragment ? object->part.offset - fragment->offset : 0);
		expression_add(out, OP_STRING, type_length(type, &length) && length > 1 ? length : LONGEST_STRING);
	} else if (type->kind == TYPE_POINTER || (type->kind == TYPE_INTEGER && type->size == 8)) {
		*out = fetch_whole(object);
		expression_add(out, OP_STRING, LONGEST_STRING);
	} else {
		struct error *err = error_new("'%s' is %s, and not a string", text, kind_text(type));
		return type->kind == TYPE_STRUCT ? hint_members(err, bin, type, NULL)
						 : error_hint(err, "leave out str()");
	}
	return NULL;
}

bool type_is_shown_by_default(const struct type *type)
{
	struct member tag;
	Dwarf_Die variants;
	return (type_is_integral(type) && type->size <= 8) || type_discriminant(type, &tag, &variants);
}
