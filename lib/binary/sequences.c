#include "binary/sequences.h"

#include "binary/definitions.h"
#include "binary/entries.h"

static const struct type byte = { .kind = TYPE_INTEGER, .size = 1 }, word = { .kind = TYPE_INTEGER, .size = 8 };

static bool is_called(const struct type *type, const char *prefix)
{
	return type->kind == TYPE_STRUCT && type->name && text_starts(type->name, prefix);
}

static bool first_pointer(struct binary *bin, struct member whole, struct member *out)
{
	struct layout layout = type_layout(bin, &whole.type);
	size_t i = 0, count = arrlenu(layout.scalars);
	while (i < count && layout.scalars[i].type.kind != TYPE_POINTER)
		i++;
	if (i < count) {
		*out = layout.scalars[i];
		out->offset += whole.offset;
	}
	arrfree(layout.scalars);
	return i < count;
}

// The pointer of a Vec is to bytes, whatever its elements are.
static bool rust_vector(struct binary *bin, struct member vector, struct sequence *out)
{
	Dwarf_Die parameter;
	struct member buffer;
	if (!is_called(&vector.type, "Vec<") || !type_member(bin, &vector.type, "buf", &buffer) ||
	    !first_pointer(bin, buffer, &out->data) || !type_member(bin, &vector.type, "len", &out->length) ||
	    dwarf_child(&vector.type.die, &parameter) != 0)
		return false;
	while (dwarf_tag(&parameter) != DW_TAG_template_type_parameter)
		if (dwarf_siblingof(&parameter, &parameter) != 0)
			return false;
	out->data.offset += vector.offset;
	out->length.offset += vector.offset;
	out->element = type_of(&parameter);
	return true;
}

// clang only declares the strings of libstdc++, or parts of them, as the library has their code. Their layout is part
// of its ABI.
bool type_is_gnu_string(const struct type *type)
{
	SCOPED(free) char *name = is_called(type, "basic_string<char,") ? entry_full_name(&type->die) : NULL;
	return name && text_starts(name, "std::__cxx11::");
}

bool type_sequence(struct binary *bin, const struct type *type, struct sequence *out)
{
	static const struct {
		const char *type, *data, *length;
	} known[] = {
		{ "string", "str", "len" }, // Go
		{ "", "array", "len" },
		{ "", "data_ptr", "length" },		      // Rust
		{ "basic_string_view<", "_M_str", "_M_len" }, // libstdc++
		{ "basic_string_view<", "__data", "__size" }, // libc++
		{ "basic_string_view<", "__data_", "__size_" },
	};
	struct member member = { .type = *type };
	if (type_is_gnu_string(type)) {
		*out = (struct sequence){ .data.type = word, .length = { .type = word, .offset = 8 }, .element = byte };
		return true;
	}
	if (is_called(type, "String"))
		type_member(bin, type, "vec", &member);
	if (rust_vector(bin, member, out))
		return true;
	for (size_t i = 0; i < COUNT_OF(known); i++) {
		if (!is_called(type, known[i].type) || !type_member(bin, type, known[i].data, &member) ||
		    !first_pointer(bin, member, &out->data) || !type_member(bin, type, known[i].length, &out->length))
			continue;
		out->element = type_target(&out->data.type);
		// Such as &Path, whose target has no size of its own.
		if (text_ends(type->name, "::Path") || text_ends(type->name, "::OsStr"))
			out->element = byte;
		return true;
	}
	return false;
}

bool type_smart_pointer(struct binary *bin, const struct type *type, struct member *out)
{
	// A deleter that has state may come before the pointer.
	return ((is_called(type, "unique_ptr<") && type->size == 8) || is_called(type, "shared_ptr<")) &&
	       first_pointer(bin, (struct member){ .type = *type }, out);
}
