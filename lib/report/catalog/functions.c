#include "report/catalog/functions.h"

#include "base/text.h"
#include "profile/json_output.h"
#include "report/common/grid.h"
#include "report/common/numbers.h"
#include "report/export/csv.h"

#include <inttypes.h>

static char *place_of(const struct catalog_entry *entry)
{
	SCOPED(free) char *place = entry->file ? text_format("%s:%d", path_base(entry->file), entry->line) : NULL;
	return text_printable(place ? place : "-");
}

void write_functions_table(const struct catalog_entry *entries, struct style style, FILE *stream)
{
	struct grid grid = { .left = 1 << 3 };
	static const char *const titles[] = { "place", "bytes", "inlined", "function" };
	grid_row(&grid, TONE_DIM);
	for (size_t i = 0; i < COUNT_OF(titles); i++)
		grid_cell(&grid, titles[i]);
	FOR_EACH(entry, entries) {
		SCOPED(free) char *place = place_of(entry);
		grid_row(&grid, TONE_PLAIN);
		grid_cell(&grid, place);
		grid_cell(&grid, show_count(entry->address ? (double)entry->size : NAN).text);
		grid_cell(&grid, show_count((double)entry->inlined_copies).text);
		grid_cell(&grid, entry->name);
	}
	style.width = 0;
	grid_write(&grid, style, stream);
}

void write_functions_lines(const struct catalog_entry *entries, FILE *stream)
{
	FOR_EACH(entry, entries) {
		SCOPED(free) char *name = text_printable(entry->name);
		SCOPED(free) char *place = place_of(entry);
		fprintf(stream, "%s\t%s\t%" PRIu64 " bytes\t%zu inlined\n", name, place, entry->size,
			entry->inlined_copies);
	}
}

void write_functions_csv(const struct catalog_entry *entries, FILE *stream)
{
	fputs("name,file,line,address,size,inlined_copies\r\n", stream);
	FOR_EACH(entry, entries) {
		csv_text(stream, entry->name);
		fputc(',', stream);
		csv_text(stream, entry->file ? entry->file : "");
		fprintf(stream, ",%.0d,%.0" PRIu64 ",%" PRIu64 ",%zu\r\n", entry->line, entry->address, entry->size,
			entry->inlined_copies);
	}
}

void write_functions_json(const struct catalog_entry *entries, FILE *stream)
{
	fputc('[', stream);
	FOR_EACH(entry, entries) {
		json_t *object = json_pack(
			"{sosososo sI sI}", "name", json_from_text(entry->name), "file", json_from_text(entry->file),
			"line", json_from_number(entry->line ? (double)entry->line : NAN), "address",
			json_from_number(entry->address ? (double)entry->address : NAN), "size",
			(json_int_t)entry->size, "inlined_copies", (json_int_t)entry->inlined_copies);
		json_begin_region(object, entry == entries, stream);
		json_end_region(stream);
	}
	fputs("\n]\n", stream);
}
