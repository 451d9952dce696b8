#include "report/common/grid.h"

#include "base/text.h"

enum { GAP = 2, NARROWEST_NAME = 12, READABLE_NAME = 18, COMFORTABLE_NAME = 28, WIDEST_PADDED = 120 };

static void write_toned(const char *text, enum tone tone, struct style style, FILE *stream)
{
	static const char *const codes[] = { "", "\033[1m", "\033[2m", "\033[31m", "\033[32m", "\033[33m" };
	bool colored = style.color && tone != TONE_PLAIN;
	fprintf(stream, "%s%s%s\n", colored ? codes[tone] : "", text, colored ? "\033[0m" : "");
}

void grid_row(struct grid *grid, enum tone tone)
{
	arrput(grid->rows, ((struct grid_row){ .tone = tone }));
}

void grid_cell(struct grid *grid, const char *text)
{
	arrput(arrlast(grid->rows).cells, text_printable(text));
}

static bool is_left(const struct grid *grid, size_t column)
{
	return column == 0 || (column < 64 && grid->left >> column & 1);
}

// Long names differ at their ends more often than in the middle.
static char *shortened(const char *text, size_t width)
{
	size_t full = text_width(text), kept = width - strlen("..");
	if (full <= width)
		return text_copy(text);
	size_t tail = text_fitting_bytes(text, full - (kept - kept / 2));
	if (text_width(text + tail) > kept - kept / 2)
		tail += text_fitting_bytes(text + tail, 2);
	return text_format("%.*s..%s", (int)text_fitting_bytes(text, kept / 2), text, text + tail);
}

static size_t overshoot(const struct grid *grid, const size_t *widths, size_t limit)
{
	size_t total = grid->indent;
	FOR_EACH(width, widths)
		total += *width + (width == widths ? 0 : GAP);
	return limit && total > limit ? total - limit : 0;
}

static void narrow_names(const struct grid *grid, size_t *widths, size_t limit, size_t least)
{
	while (overshoot(grid, widths, limit)) {
		size_t widest = 0;
		for (size_t i = 1; i < arrlenu(widths); i++)
			widest = is_left(grid, i) && widths[i] > widths[widest] ? i : widest;
		if (widths[widest] <= least)
			return;
		widths[widest]--;
	}
}

// Cells wider than `most` are left out.
static size_t *measure_columns(const struct grid *grid, size_t most)
{
	size_t *widths = NULL;
	FOR_EACH(row, grid->rows) {
		for (size_t i = 0; i < arrlenu(row->cells); i++) {
			if (i == arrlenu(widths))
				arrput(widths, 0);
			size_t width = text_width(row->cells[i]);
			widths[i] = GREATER(widths[i], width > most ? 0 : width);
		}
	}
	return widths;
}

static size_t fit_columns(const struct grid *grid, size_t **widths, size_t limit)
{
	size_t dropped = 0, name_width = **widths;
	narrow_names(grid, *widths, limit, COMFORTABLE_NAME);
	for (; grid->essential && arrlenu(*widths) > grid->essential && overshoot(grid, *widths, limit); dropped++)
		(void)arrpop(*widths);
	**widths = name_width;
	narrow_names(grid, *widths, limit, NARROWEST_NAME);
	return dropped;
}

size_t grid_write(struct grid *grid, struct style style, FILE *stream)
{
	// With no width to fit, a very long cell is written whole, and moves only the rest of its own row.
	SCOPED(array_free) size_t *widths = measure_columns(grid, style.width ? SIZE_MAX : WIDEST_PADDED);
	size_t dropped = widths ? fit_columns(grid, &widths, style.width) : 0;
	FOR_EACH(row, grid->rows) {
		SCOPED(free) char *line = text_format("%*s", (int)grid->indent, "");
		for (size_t i = 0; i < arrlenu(row->cells) && i < arrlenu(widths); i++) {
			SCOPED(free) char *cell = shortened(row->cells[i], style.width ? widths[i] : SIZE_MAX);
			size_t width = text_width(cell);
			int padding = (int)(widths[i] - LESSER(width, widths[i])),
			    before = is_left(grid, i) ? 0 : padding;
			text_append(&line, "%*s%s%*s", before + (i ? GAP : 0), "", cell, padding - before, "");
		}
		for (size_t length = strlen(line); length && line[length - 1] == ' ';)
			line[--length] = '\0';
		write_toned(line, row->tone, style, stream);
	}
	grid_release(grid);
	return dropped;
}

void write_line(const char *text, enum tone tone, struct style style, FILE *stream)
{
	SCOPED(free) char *line = text_printable(text);
	if (style.width > NARROWEST_NAME && text_width(line) > style.width) {
		line[text_fitting_bytes(line, style.width - strlen(".."))] = '\0';
		text_append(&line, "..");
	}
	write_toned(line, tone, style, stream);
}

void write_paragraph(const char *text, size_t indent, enum tone tone, struct style style, FILE *stream)
{
	SCOPED(free) char *printable = text_printable(text);
	size_t margin = indent;
	for (const char *rest = printable; *rest; margin = indent + 2) {
		size_t length = style.width > margin + NARROWEST_NAME ? text_fitting_bytes(rest, style.width - margin)
								      : strlen(rest);
		size_t cut = length;
		while (rest[length] && cut && rest[cut] != ' ')
			cut--;
		cut = cut ? cut : length;
		SCOPED(free) char *line = text_format("%*s%.*s", (int)margin, "", (int)cut, rest);
		write_toned(line, tone, style, stream);
		rest += cut + strspn(rest + cut, " ");
	}
}

void grid_add_row(struct grid *grid, enum tone tone, const char *const *cells, size_t count)
{
	grid_row(grid, tone);
	for (size_t i = 0; i < count; i++)
		if (cells[i])
			grid_cell(grid, cells[i]);
}

size_t grid_width(const struct grid *grid)
{
	SCOPED(array_free) size_t *widths = measure_columns(grid, SIZE_MAX);
	return overshoot(grid, widths, 1) + 1;
}

bool grid_fits(const struct grid *grid, size_t width)
{
	SCOPED(array_free) size_t *widths = measure_columns(grid, SIZE_MAX);
	if (!widths)
		return true;
	TRUNCATE(widths, LESSER(arrlenu(widths), grid->essential));
	narrow_names(grid, widths, width, READABLE_NAME);
	return !overshoot(grid, widths, width);
}

void grid_release(struct grid *grid)
{
	FOR_EACH(row, grid->rows)
		strings_free(row->cells);
	arrfree(grid->rows);
}

void grid_fold_last_column(struct grid *grid)
{
	SCOPED(array_free) struct grid_row *rows = TAKE(grid->rows);
	FOR_EACH(row, rows) {
		SCOPED(free) char *last = arrpop(row->cells);
		arrput(grid->rows, *row);
		if (!*last || row == rows)
			continue;
		grid_row(grid, row->tone);
		for (size_t i = 1; i <= arrlenu(row->cells); i++)
			grid_cell(grid, i == arrlenu(row->cells) ? last : "");
	}
}
