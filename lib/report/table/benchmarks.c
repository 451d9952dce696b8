#include "report/table/benchmarks.h"

#include "report/common/grid.h"
#include "report/common/numbers.h"
#include "report/common/remarks.h"

static void add_titles(struct grid *grid, const struct profile *profile, const struct region_result *region)
{
	SCOPED(array_free) struct derived *all = derived_of(profile, region);
	ADD_ROW(grid, TONE_DIM, "benchmark", "iterations");
	for (size_t i = 0; i < arrlenu(profile->events); i++)
		if (event_is_shown(profile, i))
			grid_cell(grid, profile->events[i].key);
	FOR_EACH(derived, all)
		grid_cell(grid, derived->title);
}

static void add_benchmark(struct grid *grid, const struct profile *profile, const struct region_result *region)
{
	SCOPED(array_free) struct derived *all = derived_of(profile, region);
	ADD_ROW(grid, TONE_PLAIN, region->name, show_count(rint(region->iterations)).text);
	for (size_t i = 0; i < arrlenu(profile->events); i++)
		if (event_is_shown(profile, i))
			grid_cell(grid, show_rate(cost_per_unit(region, i), profile->events[i].unit,
						  marks_per_unit(region, i))
						.text);
	FOR_EACH(derived, all)
		grid_cell(grid, show_derived(derived).text);
}

void write_benchmarks(const struct report *report, const struct region_result **regions, FILE *stream)
{
	struct grid grid = { .essential = 4 };
	add_titles(&grid, report->profile, *regions);
	FOR_EACH(region, regions)
		add_benchmark(&grid, report->profile, *region);
	fputc('\n', stream);
	if (grid_write(&grid, report->style, stream))
		write_paragraph("More columns did not fit; --csv has all.", 0, TONE_DIM, report->style, stream);
	write_paragraph(BENCHMARKS_REMARK, 0, TONE_DIM, report->style, stream);
}
