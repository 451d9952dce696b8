#include "binary/lines.h"

#include "base/text.h"
#include "binary/debug_files.h"

#include <dwarf.h>

struct unit_span {
	struct span span;
	size_t unit;
};

// clang writes no .debug_aranges, without which libdw cannot find the unit of an address.
struct unit_table {
	Dwarf_Die *units;	 // array
	struct unit_span *spans; // array, sorted
};

static void release_unit_table(struct binary *bin)
{
	struct unit_table *table = TAKE(bin->units);
	arrfree(table->units);
	arrfree(table->spans);
	free(table);
}

static struct unit_table *unit_table(struct binary *bin)
{
	if (bin->units)
		return bin->units;
	struct unit_table *table = bin->units = NEW(struct unit_table);
	arrput(bin->releases, release_unit_table);
	Dwarf *dwarf = binary_dwarf(bin);
	Dwarf_Die die;
	uint8_t type;
	for (Dwarf_CU *unit = NULL; dwarf && dwarf_get_units(dwarf, unit, &unit, NULL, &type, &die, NULL) == 0;) {
		if ((type != DW_UT_compile && type != DW_UT_skeleton) || !dwarf_hasattr(&die, DW_AT_stmt_list))
			continue;
		struct unit_span found = { .unit = arrlenu(table->units) };
		Dwarf_Addr base;
		arrput(table->units, die);
		for (ptrdiff_t at = 0; (at = dwarf_ranges(&die, at, &base, &found.span.start, &found.span.end)) > 0;)
			if (found.span.start && found.span.start < found.span.end)
				arrput(table->spans, found);
	}
	SORT(table->spans, compare_leading_u64);
	return table;
}

bool binary_has_lines(struct binary *bin)
{
	return unit_table(bin)->units;
}

struct line_table {
	Dwarf_Lines *lines;
	size_t count;
};

static struct line_table lines_of(Dwarf_Die *unit)
{
	struct line_table table;
	return dwarf_getsrclines(unit, &table.lines, &table.count) == 0 ? table : (struct line_table){ 0 };
}

static struct line_table lines_around(struct binary *bin, uint64_t address)
{
	struct unit_table *table = unit_table(bin);
	size_t count = COUNT_UP_TO(table->spans, address);
	if (!count || !span_holds(table->spans[count - 1].span, address))
		return (struct line_table){ 0 };
	return lines_of(&table->units[table->spans[count - 1].unit]);
}

// False for a row that only ends a sequence. The address is set even then.
static bool read_row(struct line_table table, size_t index, struct row *out)
{
	Dwarf_Line *line = dwarf_onesrcline(table.lines, index);
	bool ends = true;
	*out = (struct row){ .file = dwarf_linesrc(line, NULL, NULL), .order = (uint32_t)index };
	dwarf_lineaddr(line, &out->address);
	dwarf_lineno(line, &out->line);
	dwarf_linecol(line, &out->column);
	dwarf_linebeginstatement(line, &out->is_statement);
	dwarf_lineendsequence(line, &ends);
	return !ends && out->file;
}

static size_t rows_below(struct line_table table, uint64_t address)
{
	size_t low = 0;
	for (size_t high = table.count; low < high;) {
		struct row row;
		size_t middle = low + (high - low) / 2;
		read_row(table, middle, &row);
		if (row.address < address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct row *binary_rows(struct binary *bin, struct span span)
{
	struct line_table table = lines_around(bin, span.start);
	struct row *rows = NULL, row;
	for (size_t i = rows_below(table, span.start), end = rows_below(table, span.end); i < end; i++)
		if (read_row(table, i, &row))
			arrput(rows, row);
	return rows;
}

bool binary_row_at(struct binary *bin, uint64_t address, struct row *out)
{
	struct line_table table = lines_around(bin, address);
	size_t below = rows_below(table, address);
	for (size_t i = below, end = rows_below(table, address + 1); i < end; i++)
		if (read_row(table, i, out))
			return true;
	return below && read_row(table, below - 1, out);
}

// Without `.`, `..` and doubled slashes, where they can be taken out.
static char *tidy_path(const char *path)
{
	SCOPED(free) char *copy = text_copy(path);
	SCOPED(array_free) char **kept = NULL;
	char *rest = copy;
	for (char *part; (part = strsep(&rest, "/"));) {
		if (text_equal(part, "..") && arrlen(kept))
			(void)arrpop(kept);
		else if (*part && !text_equal(part, ".") && !text_equal(part, ".."))
			arrput(kept, part);
	}
	SCOPED(free) char *joined = strings_join(kept, "/");
	return text_format("/%s", joined);
}

static bool is_source_file(Dwarf_Die *unit, const char *recorded, const char *wanted)
{
	if (!text_equal(path_base(recorded), path_base(wanted)))
		return false;
	Dwarf_Attribute attribute;
	const char *folder = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
	SCOPED(free) char *full = text_format("%s/%s", folder && *recorded != '/' ? folder : "", recorded);
	SCOPED(free) char *have = tidy_path(full);
	SCOPED(free) char *want = tidy_path(wanted);
	return text_ends(have, want);
}

static void search_unit(struct binary *bin, Dwarf_Die *unit, const char *file, int line, struct line_search *search)
{
	struct line_table table = lines_of(unit);
	const char *last_file = NULL;
	bool in_file = false;
	for (size_t i = 0; i < table.count; i++) {
		struct row row;
		size_t available;
		if (!read_row(table, i, &row))
			continue;
		if (row.file != last_file)
			in_file = is_source_file(unit, row.file, file);
		last_file = row.file;
		search->file_found |= in_file;
		// The rows of functions that the linker dropped are left at address 0 and just above.
		if (!in_file || !row.is_statement || !row.line || !binary_code(bin, row.address, &available) ||
		    !lines_around(bin, row.address).count)
			continue;
		if (row.line == line)
			arrput(search->statements, row);
		else if (row.line < line)
			search->before = GREATER(search->before, row.line);
		else if (!search->after || row.line < search->after)
			search->after = row.line;
	}
}

struct line_search binary_find_line(struct binary *bin, const char *file, int line)
{
	struct line_search search = { 0 };
	struct unit_table *table = unit_table(bin);
	FOR_EACH(unit, table->units)
		search_unit(bin, unit, file, line, &search);
	SORT(search.statements, compare_leading_u64);
	return search;
}

const char **binary_source_files(struct binary *bin)
{
	const char **names = NULL;
	struct unit_table *table = unit_table(bin);
	FOR_EACH(unit, table->units)
		if (dwarf_diename(unit))
			arrput(names, path_base(dwarf_diename(unit)));
	return names;
}

const struct row *row_at(const struct row *rows, uint64_t address)
{
	size_t count = rows ? COUNT_UP_TO(rows, address) : 0;
	return count && rows[count - 1].address == address ? &rows[count - 1] : NULL;
}
