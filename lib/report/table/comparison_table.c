#include "report/table/comparison_table.h"

#include "base/text.h"
#include "report/common/function_changes.h"
#include "report/common/grid.h"
#include "report/common/group_changes.h"
#include "report/common/numbers.h"
#include "report/common/order.h"
#include "report/common/remarks.h"
#include "report/table/calls.h"

enum { MOST_UNCLEAR_REGIONS = 20, MOST_UNCLEAR_FUNCTIONS = 10 };

// `changes` is an array. A row with a group is titled by its key too, or by its name if `are_named`.
static void write_changes(const struct report *report, const char *corner, const struct group_change *changes,
			  bool are_named, FILE *stream)
{
	static const enum tone tones[] = { TONE_BAD, TONE_GOOD, TONE_PLAIN, TONE_DIM, TONE_DIM };
	const char *const titles[] = { corner, "old", "new", "change", "verdict", "interval" };
	struct grid grid = { .indent = 2, .left = 1 << 4 | 1 << 5 };
	bool bounded = false;
	FOR_EACH(change, changes)
		bounded |= change->row->change.low < change->row->change.high;
	grid_row(&grid, TONE_DIM);
	for (size_t i = 0; i < COUNT_OF(titles) - !bounded; i++)
		grid_cell(&grid, titles[i]);
	FOR_EACH(change, changes) {
		const struct change_row *row = change->row;
		SCOPED(free) char *event = row_title(row);
		SCOPED(free)
		char *title = are_named ? text_copy(change->group->name)
					: group_title("", change->group ? change->group->name : NULL);
		if (!are_named)
			text_append(&title, "%s%s", change->group ? " " : "", event);
		grid_row(&grid, tones[row->verdict]);
		grid_cell(&grid, title);
		grid_cell(&grid, show_on_basis(row->change.before, row->unit, row->marks, row->basis).text);
		grid_cell(&grid, show_on_basis(row->change.after, row->unit, row->marks, row->basis).text);
		grid_cell(&grid, show_change(row->change.estimate, row->basis).text);
		grid_cell(&grid, show_verdict(row).text);
		if (bounded)
			grid_cell(&grid, show_interval(&row->change, row->basis).text);
	}
	// Where a row is too wide, the intervals get lines of their own, and nothing is cut.
	if (report->style.width && grid_width(&grid) > report->style.width && bounded)
		grid_fold_last_column(&grid);
	grid_write(&grid, report->style, stream);
}

static void write_groups(const struct report *report, const struct region_pair *pair, FILE *stream)
{
	size_t left_out = 0;
	SCOPED(array_free) struct group_change *changes = group_changes(report, pair, report->style.verbose, &left_out);
	SCOPED(strings_free) char **remarks = group_change_remarks(pair, report->style.verbose, left_out);
	SCOPED(free) char *corner = text_format("by %s", pair->after->by ? pair->after->by : "key");
	fputc('\n', stream);
	if (changes)
		write_changes(report, corner, changes, false, stream);
	FOR_EACH(remark, remarks)
		write_paragraph(*remark, 2, TONE_WARNING, report->style, stream);
}

static void write_rows(const struct report *report, const struct region_pair *pair, FILE *stream)
{
	SCOPED(array_free) struct group_change *changes = NULL;
	FOR_EACH(row, pair->rows)
		if (!row->repeats_other || report->style.verbose)
			arrput(changes, ((struct group_change){ NULL, row }));
	fputc('\n', stream);
	write_paragraph(pair->name, 0, TONE_BOLD, report->style, stream);
	write_changes(report, "", changes, false, stream);
	for (enum code_event work = 0; work < CODE_EVENT_COUNT; work++) {
		if (!growth_is_shown(work) && !report->style.verbose)
			continue;
		struct growth_table table = growth_table(pair, work, report->style.verbose);
		SCOPED(strings_free) char **paths = table.paths;
		fputs(table.grid.rows ? "\n" : "", stream);
		grid_write(&table.grid, report->style, stream);
		FOR_EACH(path, paths)
			write_paragraph(*path, 2, TONE_PLAIN, report->style, stream);
	}
	if (pair->groups)
		write_groups(report, pair, stream);
	if (pair->after->slowest)
		write_slowest(report, pair->after, stream);
}

// One table for an event, with a row for each of `pairs` that has it. Of those that show no clear change, it has only
// the first `most_unclear`. Unless `is_needed`, it is left out if none does.
static void write_event(const struct report *report, const struct region_pair *pairs, const char *event,
			size_t most_unclear, bool is_needed, FILE *stream)
{
	SCOPED(array_free) struct group_change *changes = NULL;
	size_t unclear = 0;
	FOR_EACH(pair, pairs) {
		FOR_EACH(row, pair->rows) {
			bool is_clear = row->verdict <= VERDICT_BETTER;
			if (!text_equal(row->event, event) ||
			    (!is_clear && ++unclear > most_unclear && !report->style.verbose))
				continue;
			is_needed |= is_clear || report->style.verbose;
			arrput(changes, ((struct group_change){ pair, row }));
		}
	}
	if (!changes || !is_needed)
		return;
	SCOPED(free) char *title = row_title(changes->row);
	SCOPED(free) char *rest = text_format("%zu more show no clear change; -V lists them.", unclear - most_unclear);
	fputc('\n', stream);
	write_changes(report, title, changes, true, stream);
	if (unclear > most_unclear && !report->style.verbose)
		write_paragraph(rest, 2, TONE_DIM, report->style, stream);
}

static void write_benchmarks(const struct report *report, FILE *stream)
{
	const struct profile *profile = report->profile;
	for (size_t i = 0; i < arrlenu(profile->events); i++) {
		bool is_needed = i == leading_event(profile);
		FOR_EACH(gate, report->gates)
			is_needed |= text_equal(gate->event, profile->events[i].key);
		write_event(report, report->comparison->pairs, profile->events[i].key, SIZE_MAX, is_needed, stream);
	}
}

static bool has_clear_change(const struct region_pair *pair)
{
	return pair->rows &&
	       (pair->rows->verdict <= VERDICT_BETTER || (pair->groups && has_clear_change(pair->groups)));
}

static void write_absent(const struct report *report, const char *absence, const char *title, FILE *stream)
{
	SCOPED(array_free) char **names = NULL;
	FOR_EACH(pair, report->comparison->pairs)
		if (!pair->rows && text_equal(pair_absence(pair), absence))
			arrput(names, (char *)pair->name);
	SCOPED(free) char *list = strings_join(names, ", ");
	SCOPED(free) char *line = text_format("%s: %s", title, list);
	if (names)
		write_paragraph(line, 0, TONE_WARNING, report->style, stream);
}

static void write_side(const char *side, const struct profile *profile, struct style style, FILE *stream)
{
	SCOPED(free) char *command = strings_join(profile->command, " ");
	SCOPED(free)
	char *line = text_format("%s: %.200s%s%s run%s", side, command, *command ? ", " : "",
				 show_count(profile->run_count).text, profile->run_count == 1 ? "" : "s");
	write_paragraph(line, 0, TONE_DIM, style, stream);
}

void write_comparison_table(const struct report *report, FILE *stream)
{
	const struct comparison *comparison = report->comparison;
	size_t unclear = 0;
	write_side("old", comparison->before, report->style, stream);
	write_side("new", comparison->after, report->style, stream);
	write_event(report, comparison->sampled, SAMPLED_SELF, MOST_UNCLEAR_FUNCTIONS, true, stream);
	write_event(report, comparison->sampled, SAMPLED_TOTAL, MOST_UNCLEAR_FUNCTIONS, false, stream);
	if (profile_has_benchmarks(report->profile))
		write_benchmarks(report, stream);
	FOR_EACH(pair, comparison->pairs) {
		if (region_is_benchmark(pair->after))
			continue;
		unclear += pair->rows && !has_clear_change(pair);
		if (pair->rows && (has_clear_change(pair) || unclear <= MOST_UNCLEAR_REGIONS || report->style.verbose))
			write_rows(report, pair, stream);
	}
	fputc('\n', stream);
	if (unclear > MOST_UNCLEAR_REGIONS && !report->style.verbose) {
		SCOPED(free)
		char *line = text_format("%s more regions show no clear change; -V lists them.",
					 show_count((double)(unclear - MOST_UNCLEAR_REGIONS)).text);
		write_paragraph(line, 0, TONE_PLAIN, report->style, stream);
	}
	write_absent(report, "new", "New", stream);
	write_absent(report, "vanished", "Vanished", stream);
	write_absent(report, "missing", "Found on neither side", stream);
	SCOPED(strings_free) char **remarks = comparison_remarks(comparison);
	FOR_EACH(remark, remarks)
		write_paragraph(*remark, 0, text_starts(*remark, "warning") ? TONE_WARNING : TONE_DIM, report->style,
				stream);
}
