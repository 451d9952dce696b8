// The compilation units of a binary's DWARF, and why some cannot be read.
#pragma once

#include "binary/line_table.h"
#include "binary/split_addresses.h"

// The two things that are read of a unit.
enum unit_part { UNIT_LINES, UNIT_ENTRIES, UNIT_PARTS };

// What reading a unit's location lists takes.
struct location_tables {
	struct split_tables common; // Its `entries` are the unit's section, even if that is not split.
	struct cursor lists;
	bool is_read;
};

// Whether the entries under a root describe types.
struct typed_root {
	const void *root;
	bool has_types;
};

struct unit {
	Dwarf_Die die; // With split DWARF, the skeleton, which has the line table.
	bool has_code;
	struct location_tables locations; // Private to locations.c.
	struct typed_root typed;	  // Private to signature.c.

	// Private to units.c.
	Dwarf_Die split;
	struct split_tables tables;
	struct line_table lines;
	bool split_sought, lines_read;
	char *problems[UNIT_PARTS];
};

// An array.
struct unit *binary_units(struct binary *bin);
// The unit whose code holds `address`, or NULL.
struct unit *binary_unit_at(struct binary *bin, uint64_t address);

// The root of the unit's entries, which may be in a file of its own.
Dwarf_Die *unit_entries(struct binary *bin, struct unit *unit);
// Appends the code of one of those entries to the array. These two note what they cannot read.
void unit_ranges(struct binary *bin, struct unit *unit, Dwarf_Die *die, struct span **out);
// An attribute that is an address, or 0.
uint64_t unit_address(struct binary *bin, struct unit *unit, Dwarf_Die *die, unsigned name);
// The file that an attribute such as DW_AT_decl_file stands for, or NULL. Accepts NULL.
const char *unit_file(struct binary *bin, struct unit *unit, Dwarf_Attribute *attribute);

// The rows of its line_table. There are none if that cannot be read, which is noted.
const struct row *unit_rows(struct binary *bin, struct unit *unit);

// Notes why a part cannot be read. Only the first reason is kept.
void unit_fails(struct binary *bin, struct unit *unit, enum unit_part part, const char *reason);
// These give a sentence about what could not be read so far, or NULL. The first is about any unit.
const char *binary_debug_problem(struct binary *bin, enum unit_part part);
const char *binary_debug_problem_at(struct binary *bin, enum unit_part part, uint64_t address);
