// Decodes the line table of one unit. libdw's decoder merges the sequences, after which the rows of functions that the
// linker dropped cannot be told from those of the code that they overlap. It also stops at Zig's padding.
#pragma once

#include "binary/binary.h"

struct row {
	uint64_t address;
	const char *file;
	int line, column;
	uint32_t order; // Ranks the rows of one address.
	bool is_statement;
};

struct line_table {
	char **files;		// array, by the index that DWARF uses. Some may be NULL.
	struct row *rows;	// array, sorted. One with no file ends a sequence.
	struct span *sequences; // array
};

// *out must be zeroed, and is left so after a failure, or if the unit has no table.
MUST_CHECK struct error *line_table_read(const struct binary *bin, Dwarf_Die *unit, struct line_table *out);
// The same for `files` alone.
MUST_CHECK struct error *line_table_read_files(Dwarf_Die *unit, struct line_table *out);
void line_table_release(struct line_table *table);
