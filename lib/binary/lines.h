// Lines of source by address, and addresses by line.
#pragma once

#include "binary/line_table.h"

bool binary_has_lines(struct binary *bin);
// The rows whose address is in `span`, in order. The caller frees the array.
struct row *binary_rows(struct binary *bin, struct span span);
// The row that `address` belongs to; the first, where several start there.
bool binary_row_at(struct binary *bin, uint64_t address, struct row *out);
// The same, but the last of those, which is the instruction's own.
bool binary_last_row_at(struct binary *bin, uint64_t address, struct row *out);
// How many rows come before this one at its address, which is the number that gcc calls its view.
int64_t binary_view_of(struct binary *bin, const struct row *row);
// The row that starts at `address` in a sorted array, or NULL.
const struct row *row_at(const struct row *rows, uint64_t address);

struct line_search {
	struct row *statements; // array, which the caller frees
	bool file_found;
	bool is_approximate; // The line table does not say for certain where the line begins.
	int before, after;   // The nearest other lines that have code, or 0.
};
// `file` is a path, or its last components.
struct line_search binary_find_line(struct binary *bin, const char *file, int line);
// The base names of the source files. The caller frees the array, and not the names.
const char **binary_source_files(struct binary *bin);
