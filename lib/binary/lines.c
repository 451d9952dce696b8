#include "binary/lines.h"

#include "base/text.h"
#include "binary/debug_files.h"
#include "binary/units.h"

#include <dwarf.h>

bool binary_has_lines(struct binary *bin)
{
	struct unit *units = binary_units(bin);
	FOR_EACH(unit, units)
		if (dwarf_hasattr(&unit->die, DW_AT_stmt_list))
			return true;
	return false;
}

static const struct row *rows_around(struct binary *bin, uint64_t address)
{
	struct unit *unit = binary_unit_at(bin, address);
	return unit ? unit_rows(bin, unit) : NULL;
}

static size_t rows_below(const struct row *rows, uint64_t address)
{
	return rows && address ? COUNT_UP_TO(rows, address - 1) : 0;
}

struct row *binary_rows(struct binary *bin, struct span span)
{
	const struct row *all = rows_around(bin, span.start);
	struct row *rows = NULL;
	for (size_t i = rows_below(all, span.start); i < arrlenu(all) && all[i].address < span.end; i++)
		if (all[i].file)
			arrput(rows, all[i]);
	return rows;
}

bool binary_row_at(struct binary *bin, uint64_t address, struct row *out)
{
	const struct row *all = rows_around(bin, address);
	size_t below = rows_below(all, address);
	*out = all && below ? all[below - 1] : (struct row){ 0 };
	for (size_t i = below; i < arrlenu(all) && all[i].address == address; i++) {
		*out = all[i];
		if (out->file)
			break;
	}
	return out->file;
}

bool binary_last_row_at(struct binary *bin, uint64_t address, struct row *out)
{
	const struct row *all = rows_around(bin, address);
	size_t count = all ? COUNT_UP_TO(all, address) : 0;
	*out = count ? all[count - 1] : (struct row){ 0 };
	return out->file || binary_row_at(bin, address, out);
}

int64_t binary_view_of(struct binary *bin, const struct row *row)
{
	SCOPED(array_free) struct row *rows = binary_rows(bin, (struct span){ row->address, row->address + 1 });
	int64_t view = 0;
	FOR_EACH(other, rows)
		view += other->order < row->order;
	return view;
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

// What one unit has of the line that is sought.
struct unit_search {
	struct row *statements;
	struct row *unflagged; // Where the line begins in a row that is no statement. Both are arrays.
	bool flags_by_meaning; // Somewhere the number of the line changes in a row that is no statement.
};

static void keep_rows(struct row **to, const struct row *rows)
{
	FOR_EACH(row, rows)
		arrput(*to, *row);
}

// LLVM flags every row whose line has another number than the last, and does not compare their files. Other compilers
// flag where a statement begins, and its other rows may have been moved anywhere, so they are the last resort.
static void choose_statements(struct unit_search *found, struct line_search *search)
{
	keep_rows(&search->statements, found->statements);
	if (found->unflagged && (!found->flags_by_meaning || !found->statements)) {
		keep_rows(&search->statements, found->unflagged);
		search->is_approximate |= found->flags_by_meaning;
	}
	arrfree(found->statements);
	arrfree(found->unflagged);
}

static void search_unit(struct binary *bin, struct unit *unit, const char *file, int line, struct line_search *search)
{
	const struct row *rows = unit_rows(bin, unit);
	struct unit_search found = { 0 };
	struct row last = { 0 };
	bool in_file = false;
	for (size_t i = 0; i < arrlenu(rows); i++) {
		struct row row = rows[i];
		size_t available;
		if (!row.file || !row.line)
			continue;
		bool was_in_file = in_file, is_new_line = row.line != last.line;
		if (row.file != last.file)
			in_file = is_source_file(&unit->die, row.file, file);
		last = row;
		search->file_found |= in_file;
		found.flags_by_meaning |= is_new_line && !row.is_statement;
		if (!in_file || !binary_code(bin, row.address, &available) || !binary_unit_at(bin, row.address))
			continue;
		if (row.line < line)
			search->before = GREATER(search->before, row.line);
		else if (row.line > line)
			search->after = search->after ? LESSER(search->after, row.line) : row.line;
		else if (row.is_statement)
			arrput(found.statements, row);
		else if (is_new_line || !was_in_file)
			arrput(found.unflagged, row);
	}
	// gcc gives one address several rows, of which BOLT keeps one, so that statements are lost.
	search->is_approximate |= found.statements && found.flags_by_meaning && binary_was_bolted(bin);
	choose_statements(&found, search);
}

struct line_search binary_find_line(struct binary *bin, const char *file, int line)
{
	struct line_search search = { 0 };
	struct unit *units = binary_units(bin);
	FOR_EACH(unit, units)
		search_unit(bin, unit, file, line, &search);
	SORT(search.statements, compare_leading_u64);
	return search;
}

const char **binary_source_files(struct binary *bin)
{
	const char **names = NULL;
	struct unit *units = binary_units(bin);
	FOR_EACH(unit, units) {
		const char *name = dwarf_diename(unit_entries(bin, unit));
		if (name)
			arrput(names, path_base(name));
	}
	return names;
}

const struct row *row_at(const struct row *rows, uint64_t address)
{
	size_t count = rows ? COUNT_UP_TO(rows, address) : 0;
	return count && rows[count - 1].address == address ? &rows[count - 1] : NULL;
}
