// The addresses in a split unit. They are indexes into tables that stay in the program, which its skeleton points to.
#pragma once

#include "binary/cursor.h"
#include "binary/span.h"

#include <elfutils/libdw.h>

struct split_tables {
	struct cursor entries;	 // The split unit's section.
	struct cursor addresses; // From index 0.
	struct cursor lists;	 // Of ranges, from offset 0.
	struct cursor offsets;	 // Of those lists, from index 0.
	uint64_t base;		 // What a list's offsets are added to, until it says otherwise.
	Dwarf_Half version;
	uint8_t offset_size;
};

struct split_tables split_tables_of(Dwarf_Die *skeleton, Dwarf_Die *split);
// Of a section of range lists or location lists, in DWARF 5.
size_t split_lists_header_size(const struct split_tables *tables);
// Reads an index, and gives the address that it stands for. A failure is noted in `cursor`.
uint64_t split_take_address(const struct split_tables *tables, struct cursor *cursor);
// These are false if what they read is invalid.
bool split_address(const struct split_tables *tables, Dwarf_Attribute *attribute, uint64_t *out);
// Appends the code of `die` to the array.
bool split_ranges(const struct split_tables *tables, Dwarf_Die *die, struct span **out);
