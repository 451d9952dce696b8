#include "report/export/markdown.h"

#include "base/text.h"
#include "metric/derived.h"
#include "metric/models.h"
#include "metric/topdown.h"
#include "report/common/by_function.h"
#include "report/common/function_changes.h"
#include "report/common/grid.h"
#include "report/common/group_changes.h"
#include "report/common/groups.h"
#include "report/common/numbers.h"
#include "report/common/order.h"
#include "report/common/remarks.h"
#include "report/common/stories.h"

enum { MOST_UNCLEAR_FUNCTIONS = 10 };

// Entities, unlike backslashes, mean the same inside and outside a table's cell.
static void write_text(FILE *stream, const char *text)
{
	SCOPED(free) char *printable = text_printable(text);
	for (const char *at = printable; *at; at++) {
		bool inside_word = *at == '_' && at > printable && at[-1] != '_' && at[1] != '_' &&
				   text_is_word_character(at[-1]) && text_is_word_character(at[1]);
		bool ends_link = *at == ']' && at[1] && strchr("([:", at[1]);
		if (strchr("<>&", *at))
			fputs(*at == '<' ? "&lt;" : *at == '>' ? "&gt;" : "&amp;", stream);
		else if ((strchr("|\\`*_~$#@", *at) && !inside_word) || ends_link)
			fprintf(stream, "&#%d;", *at);
		else
			fputc(*at, stream);
	}
}

static void write_cell(FILE *stream, const char *text)
{
	fputs("| ", stream);
	write_text(stream, text);
	fputc(' ', stream);
}

// `region` may be NULL.
static void write_item(FILE *stream, const char *region, const char *text)
{
	fputs("- ", stream);
	if (region) {
		write_text(stream, region);
		fputs(": ", stream);
	}
	write_text(stream, text);
	fputc('\n', stream);
}

// Empties the grid, whose first row has the titles.
static void write_grid(FILE *stream, const char *region, struct grid grid)
{
	FOR_EACH(row, grid.rows) {
		fputs(row == grid.rows ? "\n" : "", stream);
		write_cell(stream, row == grid.rows ? "region" : region);
		FOR_EACH(cell, row->cells)
			write_cell(stream, *cell);
		fputs(row == grid.rows ? "|\n|---" : "", stream);
		for (size_t i = 0; row == grid.rows && i < arrlenu(row->cells); i++)
			fputs(!i || grid.left >> i & 1 ? "|---" : "|--:", stream);
		fputs("|\n", stream);
		strings_free(row->cells);
	}
	arrfree(grid.rows);
}

static void write_region_rows(const struct profile *profile, const struct region_result *region, FILE *stream)
{
	for (size_t i = 0; i < arrlenu(profile->events) && region->status == STATUS_MEASURED; i++) {
		const struct figure *figure = &region->figures[i];
		const double values[] = { figure->total, figure->self, figure_mean(region, figure),
					  figure->p50,	 figure->p99,  figure->max };
		if (!event_is_shown(profile, i))
			continue;
		write_cell(stream, region->name);
		write_cell(stream, show_count(region->calls).text);
		write_cell(stream, profile->events[i].key);
		for (size_t column = 0; column < COUNT_OF(values); column++)
			write_cell(stream, show_value(values[column], profile->events[i].unit).text);
		write_cell(stream, show_marks(figure->marks).text);
		fputs("|\n", stream);
	}
}

static void write_region_items(const struct profile *profile, const struct region_result *region, FILE *stream)
{
	struct breakdown breakdown;
	SCOPED(strings_free)
	char **facts = region->status == STATUS_MEASURED ? region_facts(profile, region, true) : NULL;
	SCOPED(strings_free) char **remarks = region_remarks(profile, region);
	bool has_breakdown = any_breakdown_of(profile, region, &breakdown);
	for (enum topdown_node node = 0; has_breakdown && node < NODE_COUNT; node++)
		if (!isnan(breakdown.shares[node]))
			arrput(facts, text_format("%s%s %s%s", breakdown.is_simulated ? "simulated " : "",
						  topdown_nodes[node].title,
						  show_marked(breakdown.shares[node], "share", breakdown.marks).text,
						  node == breakdown.bottleneck ? " (bottleneck)" : ""));
	SCOPED(free) char *absence = has_breakdown ? breakdown_absence(&breakdown) : NULL;
	if (absence)
		arrput(facts, text_format("top-down: %s", absence));
	char *per_unit = region->status == STATUS_MEASURED ? costs_per_unit(profile, region) : NULL;
	if (per_unit)
		arrput(facts, per_unit);
	if (region->status != STATUS_MEASURED)
		arrput(facts, text_copy(status_words(region->status)));
	FOR_EACH(remark, remarks)
		arrput(facts, text_copy(*remark));
	SCOPED(free) char *line = strings_join(facts, "; ");
	if (*line)
		write_item(stream, region->name, line);
}

static void write_groups(const struct report *report, const struct region_result *region, FILE *stream)
{
	struct group_table table = group_table(report, region, report->lists_all, 0);
	SCOPED(strings_free) char **remarks = table.remarks;
	write_grid(stream, region->name, table.grid);
	FOR_EACH(remark, remarks) {
		fputc('\n', stream);
		write_text(stream, *remark);
		fputc('\n', stream);
	}
}

static void write_slowest(const struct report *report, const struct region_result *region, FILE *stream)
{
	SCOPED(free) char *title = stories_title(arrlenu(region->slowest), report->comparison);
	if (!region->slowest)
		return;
	fputs("\nIn ", stream);
	write_text(stream, region->name);
	fprintf(stream, ", %s:\n\n", title);
	FOR_EACH(call, region->slowest) {
		SCOPED(free) char *heading = story_heading(report->profile, call);
		SCOPED(strings_free) char **lines = story_lines(report->profile, call, report->lists_all);
		SCOPED(free) char *number = text_format("%td. ", call - region->slowest + 1);
		fputs(number, stream);
		write_text(stream, heading);
		fputc('\n', stream);
		FOR_EACH(line, lines) {
			fprintf(stream, "%*s", (int)strlen(number), "");
			write_item(stream, NULL, *line);
		}
	}
}

static void write_profile(const struct report *report, FILE *stream)
{
	SCOPED(array_free) const struct region_result **regions = regions_in_order(report);
	fputs("| region | calls | event | total | self | mean | p50 | p99 | max | marks "
	      "|\n|---|--:|---|--:|--:|--:|--:|--:|--:|---|\n",
	      stream);
	FOR_EACH(region, regions)
		write_region_rows(report->profile, *region, stream);
	FOR_EACH(region, regions)
		for (size_t i = 0; i < FUNCTION_GRID_COUNT; i++)
			write_grid(stream, (*region)->name, function_grids[i](*region, report->lists_all));
	FOR_EACH(region, regions) {
		write_groups(report, *region, stream);
		write_slowest(report, *region, stream);
	}
	fputc('\n', stream);
	FOR_EACH(region, regions)
		write_region_items(report->profile, *region, stream);
	SCOPED(free) char *counting = counting_remark(report->profile);
	if (counting)
		write_item(stream, NULL, counting);
	FOR_EACH(note, report->profile->notes)
		write_item(stream, NULL, *note);
}

static void write_change(const char *region, const char *key, const struct change_row *row, FILE *stream)
{
	SCOPED(free) char *name = group_title(region, key);
	SCOPED(free) char *title = row_title(row);
	const struct short_text cells[] = { show_on_basis(row->change.before, row->unit, 0, row->basis),
					    show_on_basis(row->change.after, row->unit, 0, row->basis),
					    show_change(row->change.estimate, row->basis),
					    show_interval(&row->change, row->basis),
					    show_verdict(row),
					    show_marks(row->marks) };
	write_cell(stream, name);
	write_cell(stream, title);
	for (size_t i = 0; i < COUNT_OF(cells); i++)
		write_cell(stream, cells[i].text);
	fputs("|\n", stream);
}

// Adds what there is to say of its groups to *items.
static void write_changes(const struct report *report, const struct region_pair *pair, char ***items, FILE *stream)
{
	size_t left_out = 0;
	SCOPED(array_free) struct group_change *changes = group_changes(report, pair, report->lists_all, &left_out);
	SCOPED(strings_free) char **remarks = group_change_remarks(pair, report->lists_all, left_out);
	FOR_EACH(row, pair->rows)
		if (!row->repeats_other)
			write_change(pair->name, NULL, row, stream);
	FOR_EACH(change, changes)
		write_change(pair->name, change->group->name, change->row, stream);
	FOR_EACH(remark, remarks)
		arrput(*items, text_format("%s: %s", pair->name, *remark));
}

static void write_growth(const struct report *report, const struct region_pair *pair, enum code_event work,
			 FILE *stream)
{
	struct growth_table table = growth_table(pair, work, report->lists_all);
	SCOPED(strings_free) char **paths = table.paths;
	write_grid(stream, pair->name, table.grid);
	fputs(paths ? "\n" : "", stream);
	FOR_EACH(path, paths)
		write_item(stream, NULL, *path);
}

static void write_comparison(const struct report *report, FILE *stream)
{
	const struct comparison *comparison = report->comparison;
	SCOPED(strings_free) char **items = NULL;
	fputs("| region | event | old | new | change | interval | verdict | marks "
	      "|\n|---|---|--:|--:|--:|---|---|---|\n",
	      stream);
	FOR_EACH(pair, comparison->pairs)
		write_changes(report, pair, &items, stream);
	FOR_EACH(function, comparison->sampled)
		FOR_EACH(row, function->rows)
			if (report->lists_all || row->verdict <= VERDICT_BETTER ||
			    function - comparison->sampled < MOST_UNCLEAR_FUNCTIONS)
				write_change(function->name, NULL, row, stream);
	FOR_EACH(pair, comparison->pairs) {
		for (enum code_event work = 0; work < CODE_EVENT_COUNT; work++)
			if (growth_is_shown(work))
				write_growth(report, pair, work, stream);
		if (pair->rows)
			write_slowest(report, pair->after, stream);
	}
	fputc('\n', stream);
	FOR_EACH(item, items)
		write_item(stream, NULL, *item);
	FOR_EACH(pair, comparison->pairs)
		if (!pair->rows)
			write_item(stream, pair->name, pair_absence(pair));
	SCOPED(strings_free) char **remarks = comparison_remarks(comparison);
	FOR_EACH(remark, remarks)
		write_item(stream, NULL, *remark);
}

void write_markdown(const struct report *report, FILE *stream)
{
	if (report->gates) {
		SCOPED(free) char *summary = gates_summary(report->gates);
		bool listed = false;
		fprintf(stream, "**%s**\n\n", summary);
		FOR_EACH(gate, report->gates) {
			SCOPED(free) char *text = gate_needs_notice(gate) ? gate_describe(gate) : NULL;
			if (text)
				write_item(stream, NULL, text);
			listed |= text != NULL;
		}
		fputs(listed ? "\n" : "", stream);
	}
	if (report->comparison)
		write_comparison(report, stream);
	else
		write_profile(report, stream);
}
