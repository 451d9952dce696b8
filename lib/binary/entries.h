// DWARF's entries and their attributes, in whichever unit or file they are.
#pragma once

#include "binary/cursor.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

// Damaged DWARF may refer to itself, so every walk through it has a limit.
enum { MOST_REFERENCES = 16, DEEPEST_ENTRY = 512 };

#define FOR_EACH_CHILD(child, parent)                                                                                  \
	for (Dwarf_Die child, *more_##child = dwarf_child(parent, &child) ? NULL : &child; more_##child;               \
	     more_##child = dwarf_siblingof(&child, &child) ? NULL : &child)

static inline bool tag_has_members(int tag)
{
	return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

// As dwarf_formref_die. Accepts NULL.
bool entry_referred_to(Dwarf_Attribute *attribute, Dwarf_Die *out);
// As dwarf_attr_integrate: the entry's own attribute, or that of its abstract origin or its declaration.
Dwarf_Attribute *entry_attribute(const Dwarf_Die *die, unsigned name, Dwarf_Attribute *out);
// These look where entry_attribute does. They give NULL, `absent` or false if it is not there.
const char *entry_string(const Dwarf_Die *die, unsigned name);
uint64_t entry_number(const Dwarf_Die *die, unsigned name, uint64_t absent);
bool entry_flag(const Dwarf_Die *die, unsigned name);
bool entry_reference(const Dwarf_Die *die, unsigned name, Dwarf_Die *out);
// The abstract entry that this one is an instance of, or else itself.
Dwarf_Die entry_origin(Dwarf_Die die);
// The bytes of an attribute that is a block or an expression. False for any other. Accepts NULL.
bool entry_block(Dwarf_Attribute *attribute, struct cursor *out);

// gcc splits a function in two, and may then inline the second half into the first, as if called from its heading.
// `around` is the address of the origin of the function or copy that `copy` lies in.
bool entry_is_second_half(const Dwarf_Die *copy, const Dwarf_Die *origin, const void *around);
