#include "binary/types.h"

#include "binary/definitions.h"
#include "binary/entries.h"

enum { POINTER_SIZE = 8, AT_GO_EMBEDDED_FIELD = 0x2903 };
// These bound the walks through a type, which in damaged DWARF may hold itself.
enum { DEEPEST_TYPE = 32, MOST_VISITS = 100000, MOST_SCALARS = 64 };

static bool is_alias(int tag)
{
	return tag == DW_TAG_typedef || tag == DW_TAG_const_type || tag == DW_TAG_volatile_type ||
	       tag == DW_TAG_restrict_type || tag == DW_TAG_atomic_type || tag == DW_TAG_immutable_type ||
	       tag == DW_TAG_subrange_type;
}

// False if nothing is left, which stands for void.
static bool strip_aliases(Dwarf_Die *die, const char **alias)
{
	for (int i = 0; i < DEEPEST_TYPE; i++) {
		if (entry_reference(die, DW_AT_signature, die))
			continue;
		if (!is_alias(dwarf_tag(die)))
			break;
		*alias = dwarf_tag(die) == DW_TAG_typedef ? entry_string(die, DW_AT_name) : *alias;
		if (!entry_reference(die, DW_AT_type, die))
			return false;
	}
	return true;
}

static void describe_base_type(struct type *type)
{
	switch (entry_number(&type->die, DW_AT_encoding, 0)) {
	case DW_ATE_signed:
	case DW_ATE_signed_char:
		type->is_signed = true;
		type->kind = TYPE_INTEGER;
		break;
	case DW_ATE_unsigned:
	case DW_ATE_unsigned_char:
	case DW_ATE_UTF:
		type->kind = TYPE_INTEGER;
		break;
	case DW_ATE_boolean:
		type->kind = TYPE_BOOL;
		break;
	case DW_ATE_float:
		type->kind = TYPE_FLOAT;
		break;
	case DW_ATE_complex_float:
		type->kind = TYPE_COMPLEX;
		break;
	default:
		break;
	}
}

static bool enum_is_signed(Dwarf_Die *enumeration)
{
	Dwarf_Die base = *enumeration;
	const char *alias = NULL;
	if (entry_reference(enumeration, DW_AT_type, &base))
		strip_aliases(&base, &alias);
	uint64_t encoding = entry_number(&base, DW_AT_encoding, DW_ATE_signed);
	return encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
}

// Counts the dimensions of an array's entry from `first` on, and gives the length of that one, or UINT64_MAX.
static unsigned dimensions_from(Dwarf_Die array, unsigned first, uint64_t *length)
{
	unsigned count = 0;
	*length = UINT64_MAX;
	FOR_EACH_CHILD(range, &array) {
		if (dwarf_tag(&range) != DW_TAG_subrange_type || count++ != first)
			continue;
		uint64_t last = entry_number(&range, DW_AT_upper_bound, UINT64_MAX - 1);
		*length = entry_number(&range, DW_AT_count, last + 1);
	}
	return count > first ? count - first : 0;
}

static struct type describe(Dwarf_Die die, unsigned dimension, unsigned depth);

static struct type target_of(const struct type *type, unsigned depth)
{
	Dwarf_Die target;
	uint64_t length;
	if (type->kind == TYPE_ARRAY && dimensions_from(type->die, type->dimension, &length) > 1)
		return describe(type->die, type->dimension + 1, depth);
	return entry_reference(&type->die, DW_AT_type, &target) ? describe(target, 0, depth) : (struct type){ 0 };
}

// Fortran's and Ada's arrays have other bounds, another order, or a descriptor.
static bool is_like_c_array(Dwarf_Die *array)
{
	Dwarf_Die unit;
	Dwarf_Sword first = 0;
	if (dwarf_diecu(array, &unit, NULL, NULL) && dwarf_default_lower_bound(dwarf_srclang(&unit), &first) != 0)
		first = 0;
	return !first && !dwarf_hasattr(array, DW_AT_GNU_vector) && !dwarf_hasattr(array, DW_AT_data_location);
}

static struct type describe(Dwarf_Die die, unsigned dimension, unsigned depth)
{
	const char *alias = NULL;
	if (!strip_aliases(&die, &alias))
		return (struct type){ .kind = TYPE_VOID };
	struct type type = { .kind = TYPE_OTHER,
			     .size = entry_number(&die, DW_AT_byte_size, 0),
			     .name = entry_string(&die, DW_AT_name),
			     .die = die,
			     .dimension = dimension };
	int tag = dwarf_tag(&die);
	uint64_t length;
	type.name = type.name ? type.name : alias;
	if (tag == DW_TAG_base_type) {
		describe_base_type(&type);
	} else if (tag == DW_TAG_enumeration_type) {
		type.kind = TYPE_ENUM;
		type.is_signed = enum_is_signed(&die);
	} else if (tag == DW_TAG_pointer_type || (tag == DW_TAG_subroutine_type && type.size)) { // The last is Go's.
		type.kind = TYPE_POINTER;
		type.size = POINTER_SIZE;
	} else if (tag == DW_TAG_reference_type || tag == DW_TAG_rvalue_reference_type) {
		type.kind = TYPE_REFERENCE;
		type.size = POINTER_SIZE;
	} else if (tag_has_members(tag)) {
		type.kind = TYPE_STRUCT;
		type.is_incomplete = !dwarf_hasattr(&die, DW_AT_byte_size);
	} else if (tag == DW_TAG_array_type && depth < DEEPEST_TYPE && is_like_c_array(&die)) {
		type.kind = TYPE_ARRAY;
		type.size = type_length(&type, &length) ? length * target_of(&type, depth + 1).size : 0;
	}
	return type;
}

struct type type_of(const Dwarf_Die *die)
{
	Dwarf_Die type;
	return entry_reference(die, DW_AT_type, &type) ? describe(type, 0, 0) : (struct type){ .kind = TYPE_VOID };
}

struct type type_target(const struct type *type)
{
	return target_of(type, 0);
}

bool type_length(const struct type *array, uint64_t *out)
{
	dimensions_from(array->die, array->dimension, out);
	return *out != UINT64_MAX;
}

// False if it has no fixed place, as a virtual base class has none.
static bool member_offset(Dwarf_Die *die, uint64_t *out)
{
	Dwarf_Attribute attribute;
	struct cursor expression;
	*out = 0;
	if (!dwarf_attr(die, DW_AT_data_member_location, &attribute))
		return true;
	if (!entry_block(&attribute, &expression))
		return dwarf_formudata(&attribute, out) == 0;
	bool is_sum = cursor_fixed(&expression, 1) == DW_OP_plus_uconst;
	*out = cursor_leb128(&expression, false);
	return is_sum && !cursor_left(expression);
}

// False for any entry that is not a part of each object.
static bool read_member(Dwarf_Die *die, uint64_t base, struct member *out)
{
	int tag = dwarf_tag(die);
	uint64_t offset;
	if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) || dwarf_hasattr(die, DW_AT_declaration) ||
	    !member_offset(die, &offset))
		return false;
	*out = (struct member){ .type = type_of(die) };
	uint64_t width = entry_number(die, DW_AT_bit_size, 0), bit = entry_number(die, DW_AT_data_bit_offset, 0);
	// Before DWARF 4, bits were counted from the most significant one of a unit of storage.
	if (dwarf_hasattr(die, DW_AT_bit_offset))
		bit = entry_number(die, DW_AT_byte_size, out->type.size) * 8 - entry_number(die, DW_AT_bit_offset, 0) -
		      width;
	out->offset = base + offset + bit / 8;
	out->bit_offset = bit % 8;
	out->bit_size = (uint8_t)LESSER(width, UINT8_MAX);
	return true;
}

struct member_search {
	struct binary *bin; // NULL if declarations are to stay as they are.
	const char *name;   // NULL to list all.
	char **names;	    // array
	struct member found;
	unsigned visits;
};

static bool find_member(struct member_search *search, struct member whole, unsigned depth)
{
	SCOPED(array_free) struct member *inner = NULL;
	if (whole.type.kind != TYPE_STRUCT || depth == DEEPEST_TYPE || search->visits++ > MOST_VISITS ||
	    (search->bin && !type_complete(search->bin, &whole.type, NULL)))
		return false;
	FOR_EACH_CHILD(die, &whole.type.die) {
		const char *name = entry_string(&die, DW_AT_name);
		if (!read_member(&die, whole.offset, &search->found))
			continue;
		if (name && search->name && text_equal(name, search->name))
			return true;
		if (name && !search->name && !entry_flag(&die, DW_AT_artificial))
			strings_add_once(&search->names, name);
		if (!name || entry_flag(&die, AT_GO_EMBEDDED_FIELD))
			arrput(inner, search->found);
	}
	FOR_EACH(part, inner)
		if (find_member(search, *part, depth + 1))
			return true;
	return false;
}

bool type_member(struct binary *bin, const struct type *type, const char *name, struct member *out)
{
	struct member_search search = { .bin = bin, .name = name };
	if (!find_member(&search, (struct member){ .type = *type }, 0))
		return false;
	*out = search.found;
	return true;
}

char **type_member_names(struct binary *bin, const struct type *type)
{
	struct member_search search = { .bin = bin };
	find_member(&search, (struct member){ .type = *type }, 0);
	return search.names;
}

// The one definition, among those that have `member` unless that is NULL. Returns how many different ones there are.
static unsigned find_definition(struct binary *bin, const struct type *type, const char *member, struct type *out)
{
	const char *name = entry_string(&type->die, DW_AT_name);
	const struct definition *definitions = name ? binary_definitions(bin, name) : NULL;
	SCOPED(free) char *full_name = definitions ? entry_full_name(&type->die) : NULL;
	struct member first = { 0 }, found = { 0 };
	unsigned count = 0;
	FOR_EACH(definition, definitions) {
		struct type defined = describe(definition->die, 0, 0);
		if (defined.kind != TYPE_STRUCT || !text_equal(definition->full_name, full_name) ||
		    (member && !type_member(NULL, &defined, member, &found)))
			continue;
		if (count && (defined.size != out->size || found.offset != first.offset))
			return count + 1;
		if (!count) {
			*out = defined;
			first = found;
		}
		count = 1;
	}
	return count;
}

bool type_complete(struct binary *bin, struct type *type, const char *member)
{
	struct type defined;
	if (!type->is_incomplete)
		return true;
	unsigned count = find_definition(bin, type, member, &defined);
	if (!count && member)
		count = find_definition(bin, type, NULL, &defined);
	if (count == 1)
		*type = defined;
	return count == 1;
}

bool type_discriminant(const struct type *type, struct member *out, Dwarf_Die *variants)
{
	Dwarf_Die whole = type->die, member;
	if (type->kind != TYPE_STRUCT)
		return false;
	FOR_EACH_CHILD(die, &whole) {
		*variants = die;
		if (dwarf_tag(&die) == DW_TAG_variant_part)
			return entry_reference(&die, DW_AT_discr, &member) && read_member(&member, 0, out);
	}
	return false;
}

// Whether a member function of this class is a destructor or a copy or move constructor that the user wrote.
static bool is_special_member(Dwarf_Die *function, const struct type *owner)
{
	const char *name = entry_string(function, DW_AT_name);
	if (!name || !owner->name || entry_flag(function, DW_AT_artificial) || entry_flag(function, DW_AT_deleted) ||
	    entry_number(function, DW_AT_defaulted, 0) == DW_DEFAULTED_in_class)
		return false;
	if (*name == '~')
		return true;
	if (strlen(name) != strcspn(owner->name, "<") || !text_starts(owner->name, name))
		return false;
	FOR_EACH_CHILD(parameter, function) {
		if (dwarf_tag(&parameter) != DW_TAG_formal_parameter || entry_flag(&parameter, DW_AT_artificial))
			continue;
		struct type type = type_of(&parameter), target = type_target(&type);
		return type.kind == TYPE_REFERENCE && target.name && text_equal(target.name, owner->name);
	}
	return false;
}

struct layout_walk {
	struct binary *bin;
	struct layout layout;
	unsigned visits;
};

static void lay_out(struct layout_walk *walk, struct member part, unsigned depth);

static void lay_out_members(struct layout_walk *walk, const struct member *whole, Dwarf_Die *parent, unsigned depth)
{
	FOR_EACH_CHILD(die, parent) {
		struct member member;
		int tag = dwarf_tag(&die);
		if (read_member(&die, whole->offset, &member))
			lay_out(walk, member, depth + 1);
		else if ((tag == DW_TAG_variant_part || tag == DW_TAG_variant) && depth < DEEPEST_TYPE)
			lay_out_members(walk, whole, &die, depth + 1);
		walk->layout.is_nontrivial |= entry_number(&die, DW_AT_virtuality, 0) ||
					      (tag == DW_TAG_subprogram && is_special_member(&die, &whole->type));
	}
}

static void lay_out(struct layout_walk *walk, struct member part, unsigned depth)
{
	struct layout *layout = &walk->layout;
	uint64_t length;
	if (depth >= DEEPEST_TYPE || walk->visits++ > MOST_VISITS || !type_complete(walk->bin, &part.type, NULL) ||
	    part.type.kind == TYPE_OTHER || part.type.kind == TYPE_VOID) {
		layout->is_complete = false;
		return;
	}
	layout->alignment = GREATER(layout->alignment, entry_number(&part.type.die, DW_AT_alignment, 1));
	if (part.type.kind == TYPE_STRUCT) {
		lay_out_members(walk, &part, &part.type.die, depth);
	} else if (part.type.kind == TYPE_ARRAY) {
		struct type element = type_target(&part.type);
		length = type_length(&part.type, &length) ? length : 0;
		layout->has_array = true;
		layout->has_long_array |= length > 1;
		for (uint64_t i = 0; i < LESSER(length, (uint64_t)MOST_SCALARS); i++)
			lay_out(walk, (struct member){ .type = element, .offset = part.offset + i * element.size },
				depth + 1);
	} else if (part.type.kind == TYPE_COMPLEX) {
		part.type.kind = TYPE_FLOAT;
		part.type.size /= 2;
		lay_out(walk, part, depth);
		part.offset += part.type.size;
		lay_out(walk, part, depth);
	} else if (part.type.size) {
		layout->alignment = GREATER(layout->alignment, part.type.size);
		// No convention passes so many in registers, and so the rest do not matter.
		if (arrlen(layout->scalars) < MOST_SCALARS)
			arrput(layout->scalars, part);
	}
}

struct layout type_layout(struct binary *bin, const struct type *type)
{
	struct layout_walk walk = { .bin = bin, .layout = { .is_complete = true, .alignment = 1 } };
	lay_out(&walk, (struct member){ .type = *type }, 0);
	// clang says so itself.
	uint64_t stated = type->kind == TYPE_STRUCT ? entry_number(&type->die, DW_AT_calling_convention, 0) : 0;
	if (stated)
		walk.layout.is_nontrivial = stated == DW_CC_pass_by_reference;
	return walk.layout;
}
