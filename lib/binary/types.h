// The types of a program, from DWARF.
#pragma once

#include "binary/binary.h"

enum type_kind {
	TYPE_VOID,
	TYPE_INTEGER,
	TYPE_BOOL,
	TYPE_ENUM,
	TYPE_POINTER,
	TYPE_REFERENCE,
	TYPE_FLOAT,
	TYPE_COMPLEX,
	TYPE_ARRAY,
	TYPE_STRUCT, // Also a class or a union.
	TYPE_OTHER,
};

// Without its typedefs and qualifiers.
struct type {
	enum type_kind kind;
	bool is_signed;
	bool is_incomplete; // A structure that is only declared here.
	uint64_t size;	    // 0 if it is not known.
	const char *name;   // Or NULL.
	Dwarf_Die die;
	unsigned dimension; // Of an array: how many of the entry's have been indexed already.
};

// The type of a variable or a member, or what a function returns.
struct type type_of(const Dwarf_Die *die);
// What a pointer or a reference leads to, or an array's element.
struct type type_target(const struct type *type);
// False if the array's length is not known.
bool type_length(const struct type *array, uint64_t *out);
// Whether it is kept in a general register, if it is small enough.
static inline bool type_is_integral(const struct type *type)
{
	return type->kind >= TYPE_INTEGER && type->kind <= TYPE_REFERENCE;
}
// Replaces a declaration by the definition in another unit. C lets each unit have its own, so only those count that
// have `member`, if any has. It may be NULL. False if there is none, or if they differ.
bool type_complete(struct binary *bin, struct type *type, const char *member);

struct member {
	struct type type;
	uint64_t offset;	      // In bytes.
	uint8_t bit_offset, bit_size; // Of a bit field, from `offset` on. Otherwise 0.
};

// These also look in base classes and in members that have no name.
bool type_member(struct binary *bin, const struct type *type, const char *name, struct member *out);
// An array of strings, which the caller frees.
char **type_member_names(struct binary *bin, const struct type *type);
// The member that tells which variant a Rust enum holds, and the entry that lists them. False for any other type.
bool type_discriminant(const struct type *type, struct member *out, Dwarf_Die *variants);

// All that a small type is made of.
struct layout {
	struct member *scalars; // array, which the caller frees. Those of unions and variants overlap.
	bool is_complete;
	bool has_array, has_long_array; // A long one has more than one element.
	bool is_nontrivial;		// A class of C++ that has code for being copied or destroyed.
	uint64_t alignment;
};
struct layout type_layout(struct binary *bin, const struct type *type);
