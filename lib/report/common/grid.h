// Text in columns and paragraphs that fit the terminal.
#pragma once

#include "report/report.h"

enum tone { TONE_PLAIN, TONE_BOLD, TONE_DIM, TONE_BAD, TONE_GOOD, TONE_WARNING };

struct grid_row {
	char **cells; // array
	enum tone tone;
};

// Zeroed, it is empty. Cells are aligned right, except in the first column and in those of `left`.
struct grid {
	struct grid_row *rows; // array
	uint64_t left;	       // A bit for each column.
	size_t indent;
	size_t essential; // To fit, columns after these are dropped, and then the widest on the left is shortened.
};

void grid_row(struct grid *grid, enum tone tone);
void grid_cell(struct grid *grid, const char *text); // Control characters are spelled out.
// A whole row. A cell that is NULL is left out.
void grid_add_row(struct grid *grid, enum tone tone, const char *const *cells, size_t count);
#define ADD_ROW(grid, tone, ...)                                                                                       \
	grid_add_row(grid, tone, (const char *const[]){ __VA_ARGS__ }, COUNT_OF(((const char *const[]){ __VA_ARGS__ })))
size_t grid_width(const struct grid *grid);
// Whether its essential columns fit in `width`, or that is 0, with the first cut to no less than a key needs.
bool grid_fits(const struct grid *grid, size_t width);
void grid_release(struct grid *grid);
// Moves the last cell of each row under the one before it, and drops its title.
void grid_fold_last_column(struct grid *grid);
// Empties the grid. Returns the number of columns that did not fit.
size_t grid_write(struct grid *grid, struct style style, FILE *stream);

// Cuts off what does not fit.
void write_line(const char *text, enum tone tone, struct style style, FILE *stream);
// Breaks lines between words. Later lines are indented by two more.
void write_paragraph(const char *text, size_t indent, enum tone tone, struct style style, FILE *stream);
