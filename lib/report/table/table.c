#include "report/table/table.h"

#include "base/text.h"
#include "metric/derived.h"
#include "report/common/by_function.h"
#include "report/common/grid.h"
#include "report/common/numbers.h"
#include "report/common/order.h"
#include "report/common/remarks.h"
#include "report/common/spread.h"
#include "report/samples/hot.h"
#include "report/table/benchmarks.h"
#include "report/table/breakdown.h"
#include "report/table/calls.h"
#include "report/table/comparison_table.h"
#include "report/table/nesting.h"

enum { MOST_BLOCKS = 8, MOST_NAMES_LISTED = 6, TIME_COLUMNS = 8, BLOCK_BINS = 24, ROW_BINS = 10 };

static void add_cells(struct grid *grid, const char *const *texts, size_t count)
{
	for (size_t i = 0; i < count; i++)
		grid_cell(grid, texts[i]);
}

static const char *const figure_titles[] = { "total", "self", "mean", "p50", "p99", "max" };

static void add_figure(struct grid *grid, const struct region_result *region, const struct figure *figure,
		       const char *unit)
{
	const double values[] = { figure->total, figure->self, figure_mean(region, figure),
				  figure->p50,	 figure->p99,  figure->max };
	for (size_t i = 0; i < COUNT_OF(values); i++)
		grid_cell(grid, show_marked(values[i], unit, figure->marks).text);
}

static void write_heading(const struct region_result *region, struct style style, FILE *stream)
{
	SCOPED(free) char *heading = text_copy(region->name);
	const char *place = region->location		 ? region->location
			    : arrlen(region->files) == 1 ? path_base(*region->files)
							 : NULL;
	if (place)
		text_append(&heading, " (%s)", place);
	if (region->status == STATUS_MEASURED)
		text_append(&heading, ": %s call%s", show_count(region->calls).text, region->calls == 1 ? "" : "s");
	else
		text_append(&heading, ": %s", region->skipped > 0 ? "no calls left" : status_words(region->status));
	const struct {
		double count;
		const char *word;
	} extras[] = { { region->outermost != region->calls ? region->outermost : 0, "outermost" },
		       { region->unwound, "unwound" },
		       { region->unfinished, "unfinished" },
		       { region->migrated, "migrated" },
		       { region->skipped, "skipped" },
		       { region->inlined_copies, region->inlined_copies == 1 ? "inlined copy" : "inlined copies" } };
	for (size_t i = 0; i < COUNT_OF(extras); i++)
		if (extras[i].count > 0)
			text_append(&heading, ", %s %s", show_count(extras[i].count).text, extras[i].word);
	write_paragraph(heading, 0, TONE_BOLD, style, stream);
}

static void write_threads(const struct report *report, const struct region_result *region, FILE *stream)
{
	const struct profile *profile = report->profile;
	struct grid grid = { .indent = 2, .essential = 3 };
	if (!region->threads)
		return;
	grid_row(&grid, TONE_DIM);
	add_cells(&grid, (const char *const[]){ "thread", "calls" }, 2);
	for (size_t i = 0; i < arrlenu(profile->events); i++)
		if (event_is_shown(profile, i))
			grid_cell(&grid, profile->events[i].key);
	FOR_EACH(thread, region->threads) {
		SCOPED(free) char *name = text_format("%.0f %s", thread->tid, thread->name ? thread->name : "");
		grid_row(&grid, TONE_PLAIN);
		grid_cell(&grid, name);
		grid_cell(&grid, show_count(thread->calls).text);
		for (size_t i = 0; i < arrlenu(profile->events); i++)
			if (event_is_shown(profile, i))
				grid_cell(&grid, show_marked(thread->totals[i], profile->events[i].unit,
							     region->figures[i].marks)
							 .text);
	}
	grid_write(&grid, report->style, stream);
}

static void write_figures(const struct report *report, const struct region_result *region, FILE *stream)
{
	const struct profile *profile = report->profile;
	struct grid grid = { .indent = 2, .essential = 2 };
	bool is_recursive = region->outermost < region->calls;
	grid_row(&grid, TONE_DIM);
	grid_cell(&grid, "");
	for (size_t i = 0; i < COUNT_OF(figure_titles); i++) { // Padded, so that all blocks line up.
		SCOPED(free)
		char *title = text_format(
			"%8s", is_recursive && text_equal(figure_titles[i], "mean") ? "outer mean" : figure_titles[i]);
		grid_cell(&grid, title);
	}
	for (size_t i = 0; i < arrlenu(profile->events); i++) {
		if (!event_is_shown(profile, i) && !report->style.verbose)
			continue;
		grid_row(&grid, isnan(region->figures[i].total) || region->figures[i].marks & MARK_DISTORTED
					? TONE_DIM
					: TONE_PLAIN);
		grid_cell(&grid, profile->events[i].key);
		if (isnan(region->figures[i].total))
			grid_cell(&grid, "unavailable");
		else
			add_figure(&grid, region, &region->figures[i], profile->events[i].unit);
	}
	SCOPED(array_free) struct derived *all = derived_of(profile, region);
	FOR_EACH(derived, all) {
		if (!derived->is_users)
			continue;
		grid_row(&grid, TONE_PLAIN);
		grid_cell(&grid, derived->title);
		grid_cell(&grid, show_derived(derived).text);
	}
	grid_write(&grid, report->style, stream);
}

static void write_spread(const struct report *report, const struct region_result *region, FILE *stream)
{
	size_t leading = leading_event(report->profile), width = report->style.width;
	const struct profile_event *event = &report->profile->events[leading];
	const struct figure *figure = &region->figures[leading];
	// Half as many bins may fit where the full number do not.
	for (size_t bins = BLOCK_BINS; bins >= BLOCK_BINS / 2; bins /= 2) {
		struct spread spread = spread_of(figure, NULL, bins);
		SCOPED(free) char *bars = spread_bars(&spread, bins, report->style);
		if (!bars)
			return;
		SCOPED(free)
		char *line = text_format("  calls by %s%s: %s |%s| %s%s", event->key,
					 report->profile->run_count > 1 ? ", all runs" : "",
					 show_marked(spread.low, event->unit, figure->marks).text, bars,
					 show_marked(spread.high, event->unit, figure->marks).text,
					 spread.logarithmic ? ", log scale" : "");
		if (!width || text_width(line) <= width) {
			write_line(line, TONE_PLAIN, report->style, stream);
			return;
		}
	}
}

static void write_costs_per_unit(const struct report *report, const struct region_result *region, FILE *stream)
{
	SCOPED(free) char *costs = costs_per_unit(report->profile, region);
	if (costs)
		write_paragraph(costs, 2, TONE_PLAIN, report->style, stream);
}

static void write_block(const struct report *report, const struct region_result *region, FILE *stream)
{
	struct breakdown breakdown;
	fputc('\n', stream);
	write_heading(region, report->style, stream);
	if (region->status == STATUS_MEASURED) {
		SCOPED(strings_free) char **facts = region_facts(report->profile, region, false);
		SCOPED(free) char *line = strings_join(facts, "; ");
		write_figures(report, region, stream);
		write_spread(report, region, stream);
		write_paragraph(line, 2, TONE_PLAIN, report->style, stream);
		write_costs_per_unit(report, region, stream);
		write_threads(report, region, stream);
		for (size_t i = 0; i < FUNCTION_GRID_COUNT; i++) {
			struct grid functions = function_grids[i](region, report->style.verbose);
			fputs(functions.rows ? "\n" : "", stream);
			grid_write(&functions, report->style, stream);
		}
	}
	if (any_breakdown_of(report->profile, region, &breakdown))
		write_breakdown(&breakdown, report->style, stream);
	SCOPED(strings_free) char **remarks = region_remarks(report->profile, region);
	FOR_EACH(remark, remarks)
		write_paragraph(*remark, 2, TONE_WARNING, report->style, stream);
	write_calls(report, region, stream);
}

// With `titles`, the names of the columns in place of the region's values.
static void add_other_columns(struct grid *grid, const struct profile *profile, const struct region_result *region,
			      bool titles)
{
	SCOPED(array_free) struct derived *all = derived_of(profile, region);
	if (profile->ranks > 1)
		grid_cell(grid, titles ? "imbalance"
				       : show_value(region->figures->rank_max * profile->ranks / region->figures->total,
						    "count")
						 .text);
	FOR_EACH(derived, all)
		grid_cell(grid, titles ? derived->title : show_derived(derived).text);
	for (size_t i = 0; i < arrlenu(profile->events); i++) {
		const struct figure *figure = &region->figures[i];
		if (event_is_shown(profile, i) && i != leading_event(profile))
			grid_cell(grid,
				  titles ? profile->events[i].key
					 : show_marked(figure->total, profile->events[i].unit, figure->marks).text);
	}
}

struct remark_use {
	char *key;
	char **value; // array of borrowed names
};

static void write_remark_use(const struct remark_use *use, struct style style, FILE *stream)
{
	SCOPED(free) char *line = NULL;
	size_t count = arrlenu(use->value);
	for (size_t i = 0; i < LESSER(count, (size_t)MOST_NAMES_LISTED); i++)
		text_append(&line, "%s%s", i ? ", " : "", use->value[i]);
	if (count > MOST_NAMES_LISTED)
		text_append(&line, " and %s more", show_count((double)(count - MOST_NAMES_LISTED)).text);
	text_append(&line, ": %s", use->key);
	write_paragraph(line, 0, TONE_WARNING, style, stream);
}

// Each remark once, with the regions that it is about.
static void write_shared_remarks(const struct report *report, const struct region_result **regions, FILE *stream)
{
	struct remark_use *uses = NULL;
	sh_new_strdup(uses);
	FOR_EACH(each, regions) {
		const struct region_result *region = *each;
		SCOPED(strings_free)
		char **remarks = region->status == STATUS_MEASURED ? region_remarks(report->profile, region) : NULL;
		if (region->status != STATUS_MEASURED)
			arrput(remarks, text_copy(status_words(region->status)));
		if (region->unwound > 0 || region->unfinished > 0)
			arrput(remarks, text_copy("some calls were unwound or left unfinished"));
		FOR_EACH(remark, remarks) {
			char **names = shget(uses, *remark);
			arrput(names, region->name);
			shput(uses, *remark, names);
		}
	}
	for (ptrdiff_t i = 0; i < shlen(uses); i++) {
		write_remark_use(&uses[i], report->style, stream);
		arrfree(uses[i].value);
	}
	shfree(uses);
}

// A last column, where some region has a shape and nothing else need give way to it.
static void add_spreads(struct grid *grid, const struct report *report, const struct region_result **regions)
{
	SCOPED(strings_free) char **cells = NULL;
	size_t leading = leading_event(report->profile);
	bool has_shape = false;
	if (report->style.width && grid_width(grid) + strlen("  ||") + ROW_BINS > report->style.width)
		return;
	arrput(cells, text_copy("min to max"));
	FOR_EACH(region, regions) {
		if ((*region)->status != STATUS_MEASURED)
			continue;
		struct spread spread = spread_of(&(*region)->figures[leading], NULL, ROW_BINS);
		SCOPED(free) char *bars = spread_bars(&spread, ROW_BINS, report->style);
		arrput(cells, bars ? text_format("|%s|", bars) : text_copy(""));
		has_shape |= bars != NULL;
	}
	for (size_t i = 0; has_shape && i < arrlenu(cells); i++)
		arrput(grid->rows[i].cells, TAKE(cells[i]));
}

static void write_rows(const struct report *report, const struct region_result **regions, FILE *stream)
{
	struct grid grid = { .essential = TIME_COLUMNS };
	size_t leading = leading_event(report->profile);
	grid_row(&grid, TONE_DIM);
	add_cells(&grid, (const char *const[]){ "region", "calls" }, 2);
	add_cells(&grid, figure_titles, COUNT_OF(figure_titles));
	add_other_columns(&grid, report->profile, *regions, true);
	FOR_EACH(each, regions) {
		const struct region_result *region = *each;
		if (region->status != STATUS_MEASURED)
			continue;
		grid_row(&grid, TONE_PLAIN);
		grid_cell(&grid, region->name);
		grid_cell(&grid, show_count(region->calls).text);
		add_figure(&grid, region, &region->figures[leading], report->profile->events[leading].unit);
		add_other_columns(&grid, report->profile, region, false);
	}
	add_spreads(&grid, report, regions);
	fputc('\n', stream);
	if (leading)
		write_paragraph("Instructions; -V breaks each region down by function.", 0, TONE_DIM, report->style,
				stream);
	if (grid_write(&grid, report->style, stream))
		write_paragraph("More columns did not fit; -V shows each region in full.", 0, TONE_DIM, report->style,
				stream);
	write_shared_remarks(report, regions, stream);
}

// After a table with one row for each region, what has no room in a row.
static void write_details(const struct report *report, const struct region_result **regions, FILE *stream)
{
	size_t count = 0;
	FOR_EACH(each, regions) {
		const struct region_result *region = *each;
		if (region->status != STATUS_MEASURED ||
		    (!region->groups && !region->slowest && isnan(region->units)) ||
		    (++count > MOST_BLOCKS && !report->style.verbose))
			continue;
		fputc('\n', stream);
		write_heading(region, report->style, stream);
		write_costs_per_unit(report, region, stream);
		write_calls(report, region, stream);
	}
	if (count <= MOST_BLOCKS || report->style.verbose)
		return;
	SCOPED(free)
	char *line = text_format("-V shows the calls of %s more region%s.",
				 show_count((double)(count - MOST_BLOCKS)).text, count == MOST_BLOCKS + 1 ? "" : "s");
	fputc('\n', stream);
	write_paragraph(line, 0, TONE_DIM, report->style, stream);
}

static void write_title(const struct report *report, FILE *stream)
{
	const struct profile *profile = report->profile;
	SCOPED(free) char *title = text_copy(arrlen(profile->command) ? *profile->command : "profile");
	if (profile->ranks > 1)
		text_append(&title, ", %s profiles summed", show_count(profile->ranks).text);
	else if (!isnan(profile->elapsed))
		text_append(&title, ", %s under perforate", show_value(profile->elapsed, "ns").text);
	if (profile->run_count > 1)
		text_append(&title, ", medians of %s runs", show_count(profile->run_count).text);
	if (profile->exit_status > 0)
		text_append(&title, ", exit status %.0f", profile->exit_status);
	write_paragraph(title, 0, TONE_DIM, report->style, stream);
}

static void write_trapping_sites(const struct report *report, FILE *stream)
{
	const struct profile *profile = report->profile;
	bool disturbed = false;
	FOR_EACH(region, profile->regions)
		disturbed |= strings_contain(region->notes, PROBE_COST_NOTE);
	if (!arrlen(profile->trapping_sites) || (!disturbed && !report->style.verbose))
		return;
	fputc('\n', stream);
	write_paragraph(report->style.verbose
				? "Sites that stop the thread, and why:"
				: "Some probes stop the thread, which costs far more than a jump; -V says why.",
			0, TONE_DIM, report->style, stream);
	for (size_t i = 0; report->style.verbose && i < arrlenu(profile->trapping_sites); i++)
		write_paragraph(profile->trapping_sites[i], 2, TONE_PLAIN, report->style, stream);
}

static void write_profile(const struct report *report, FILE *stream)
{
	const struct profile *profile = report->profile;
	SCOPED(array_free) const struct region_result **regions = regions_in_order(report);
	bool has_threads = false;
	FOR_EACH(region, regions)
		has_threads |= (*region)->threads != NULL;
	write_title(report, stream);
	write_samples(report, stream);
	if (profile_has_benchmarks(profile)) {
		write_benchmarks(report, regions, stream);
		write_shared_remarks(report, regions, stream);
	} else if (report->as_tree && profile->tree) {
		write_nesting(report, stream);
		write_shared_remarks(report, regions, stream);
		write_details(report, regions, stream);
	} else if (arrlen(regions) > MOST_BLOCKS && !report->style.verbose && !profile->topdown && !has_threads) {
		write_rows(report, regions, stream);
		write_details(report, regions, stream);
	} else {
		FOR_EACH(region, regions)
			write_block(report, *region, stream);
	}
	SCOPED(free) char *counting = counting_remark(profile);
	if (counting) {
		fputc('\n', stream);
		write_paragraph(counting, 0, TONE_DIM, report->style, stream);
	}
	write_trapping_sites(report, stream);
	for (size_t i = 0; report->shows_notes && i < arrlenu(profile->notes); i++) {
		fputs(i ? "" : "\n", stream);
		write_paragraph(profile->notes[i], 0, TONE_WARNING, report->style, stream);
	}
}

void write_table(const struct report *report, FILE *stream)
{
	if (report->comparison)
		write_comparison_table(report, stream);
	else
		write_profile(report, stream);
	if (!report->gates)
		return;
	SCOPED(free) char *summary = gates_summary(report->gates);
	bool needs_notice = false;
	FOR_EACH(gate, report->gates)
		needs_notice |= gate_needs_notice(gate) && !gate_failed(gate);
	fputc('\n', stream);
	write_paragraph(summary, 0, needs_notice ? TONE_WARNING : TONE_BOLD, report->style, stream);
}
