#include "report/common/groups.h"

#include "profile/costs.h"
#include "profile/spelling.h"
#include "report/common/numbers.h"
#include "report/common/order.h"
#include "report/common/remarks.h"

enum { MOST_ROWS = 20, MOST_POWERS_OF_TWO = 66, MOST_OFF_CPU_REMARKS = 3, FIXED_COLUMNS = 7 };

// Off-CPU time gets columns once it is this share of some group's time.
#define NOTABLE_OFF_CPU 0.05

// These come last.
static int rank_of_placeholder(const char *key)
{
	return text_equal(key, OTHER_KEYS_NAME) ? 2 : text_equal(key, UNREADABLE_VALUE);
}

static int compare_costs(const void *left, const void *right, void *event)
{
	const struct region_result *a = *(const struct region_result *const *)left,
				   *b = *(const struct region_result *const *)right;
	int order = ORDER(text_equal(a->name, OTHER_KEYS_NAME), text_equal(b->name, OTHER_KEYS_NAME));
	order = order ? order
		      : ORDER(fmax(b->figures[*(size_t *)event].total, -1),
			      fmax(a->figures[*(size_t *)event].total, -1));
	return order ? order : strcmp(a->name, b->name);
}

static int compare_numbers(const void *left, const void *right)
{
	const char *a = (*(const struct region_result *const *)left)->name,
		   *b = (*(const struct region_result *const *)right)->name;
	int order = ORDER(rank_of_placeholder(a), rank_of_placeholder(b));
	return order ? order : ORDER(strtold(a, NULL), strtold(b, NULL));
}

// The most important first.
static const struct region_result **ranked(const struct report *report, const struct region_result *region)
{
	const struct region_result **groups = NULL;
	size_t leading = leading_event(report->profile);
	FOR_EACH(group, region->groups)
		arrput(groups, group);
	if (groups && !report->keeps_order)
		qsort_r(groups, arrlenu(groups), sizeof(void *), compare_costs, &leading);
	return groups;
}

static void order_numbers(const struct report *report, const struct region_result **groups)
{
	FOR_EACH(group, groups)
		if (!is_whole_number((*group)->name) && !rank_of_placeholder((*group)->name))
			return;
	if (groups && !report->keeps_order)
		qsort(groups, arrlenu(groups), sizeof(void *), compare_numbers);
}

const struct region_result **groups_in_order(const struct report *report, const struct region_result *region)
{
	const struct region_result **groups = ranked(report, region);
	order_numbers(report, groups);
	return groups;
}

struct columns {
	const struct profile *profile;
	const struct region_result *region;
	size_t leading;
	bool has_mean, has_units, has_off_cpu, has_division;
};

static bool was_often_off_cpu(const struct profile *profile, const struct region_result *group)
{
	return !profile_is_translated(profile) &&
	       region_off_cpu(profile, group).total > NOTABLE_OFF_CPU * group->figures->total;
}

// `groups` is an array of those that are shown.
static struct columns columns_for(const struct profile *profile, const struct region_result *region,
				  const struct region_result **groups)
{
	struct columns columns = { profile, region, leading_event(profile), .has_mean = true,
				   .has_units = !isnan(region->units) };
	FOR_EACH(group, groups) {
		columns.has_off_cpu |= was_often_off_cpu(profile, *group);
		columns.has_division |= !isnan(region_off_cpu(profile, *group).parts.blocked);
	}
	return columns;
}

// A thread's clock would only repeat the time, less that off the CPU.
static bool has_column(const struct columns *columns, size_t event)
{
	const struct figure *figure = &columns->region->figures[event];
	bool is_repeat = text_equal(columns->profile->events[event].canonical, "task-clock") &&
			 !isnan(region_off_cpu(columns->profile, columns->region).total);
	return event != columns->leading && event_is_shown(columns->profile, event) && figure->total > 0 &&
	       !(figure->marks & MARK_DISTORTED) && !is_repeat;
}

static void add_titles(struct grid *grid, const struct columns *columns)
{
	static const char *const titles[] = { "calls", "total", "share", "mean", "p50", "p99", "max" };
	const struct profile *profile = columns->profile;
	SCOPED(free)
	char *first = text_format("%s%sby %s", columns->leading ? profile->events[columns->leading].key : "",
				  columns->leading ? " " : "", columns->region->by ? columns->region->by : "key");
	grid_row(grid, TONE_DIM);
	grid_cell(grid, first);
	for (size_t i = 0; i < COUNT_OF(titles); i++)
		if (columns->has_mean || !text_equal(titles[i], "mean"))
			grid_cell(grid, titles[i]);
	if (columns->has_units)
		grid_cell(grid, "per unit");
	if (columns->has_off_cpu)
		grid_cell(grid, columns->has_division ? "blocked" : "off CPU");
	if (columns->has_off_cpu && columns->has_division)
		grid_cell(grid, "preempted");
	for (size_t i = 0; i < arrlenu(profile->events); i++)
		if (has_column(columns, i))
			grid_cell(grid, profile->events[i].key);
}

static void add_group(struct grid *grid, const struct columns *columns, const struct region_result *group)
{
	const struct profile *profile = columns->profile;
	const struct figure *figure = &group->figures[columns->leading];
	const char *unit = profile->events[columns->leading].unit;
	const double values[] = { figure_mean(group, figure), figure->p50, figure->p99, figure->max };
	struct time_off_cpu off = region_off_cpu(profile, group);
	SCOPED(free) char *key = spell_for_people(group->name);
	grid_row(grid, TONE_PLAIN);
	grid_cell(grid, key);
	grid_cell(grid, show_count(group->calls).text);
	grid_cell(grid, show_marked(figure->total, unit, figure->marks).text);
	grid_cell(grid, show_value(figure->total / columns->region->figures[columns->leading].total, "share").text);
	for (size_t i = columns->has_mean ? 0 : 1; i < COUNT_OF(values); i++)
		grid_cell(grid, show_marked(values[i], unit, figure->marks).text);
	if (columns->has_units)
		grid_cell(grid, show_rate(cost_per_unit(group, columns->leading), unit,
					  marks_per_unit(group, columns->leading))
					.text);
	if (columns->has_off_cpu)
		grid_cell(grid, show_marked(columns->has_division ? off.parts.blocked : off.total, "ns",
					    division_marks(off.parts))
					.text);
	if (columns->has_off_cpu && columns->has_division)
		grid_cell(grid, show_marked(off.parts.preempted, "ns", division_marks(off.parts)).text);
	for (size_t i = 0; i < arrlenu(profile->events); i++)
		if (has_column(columns, i))
			grid_cell(grid,
				  show_marked(group->figures[i].total, profile->events[i].unit, group->figures[i].marks)
					  .text);
}

// Takes all but the first few out of `groups`, and returns them. The one with the costliest call stays, as a rare slow
// call adds little to a total.
static const struct region_result **take_rest(const struct region_result **groups, size_t leading)
{
	const struct region_result **rest = NULL, *slowest = *groups;
	size_t kept = 0;
	FOR_EACH(group, groups)
		slowest = (*group)->figures[leading].max > slowest->figures[leading].max ? *group : slowest;
	FOR_EACH(group, groups) {
		if (group - groups < MOST_ROWS || *group == slowest || text_equal((*group)->name, OTHER_KEYS_NAME))
			groups[kept++] = *group;
		else
			arrput(rest, *group);
	}
	TRUNCATE(groups, kept);
	return rest;
}

static void add_rest(struct grid *grid, const struct columns *columns, const struct region_result **rest)
{
	SCOPED(free) char *name = text_format("(%s more)", show_count((double)arrlen(rest)).text);
	struct region_result sum = region_unmeasured(name, arrlenu(columns->profile->events));
	FOR_EACH(group, rest)
		costs_add(&sum, *group, NULL);
	add_group(grid, columns, &sum);
	region_result_release(&sum);
}

// Without the events that come last, which a narrow terminal drops by itself.
static size_t main_column_count(const struct columns *columns)
{
	return (size_t)FIXED_COLUMNS + columns->has_mean + columns->has_units + columns->has_off_cpu +
	       (columns->has_off_cpu && columns->has_division);
}

static struct grid grid_of(const struct columns *columns, const struct region_result **groups,
			   const struct region_result **rest)
{
	struct grid grid = { .indent = 2, .essential = main_column_count(columns) };
	add_titles(&grid, columns);
	FOR_EACH(group, groups)
		add_group(&grid, columns, *group);
	if (rest)
		add_rest(&grid, columns, rest);
	return grid;
}

// In place of columns that have no room. `groups` has the costliest first.
static void add_off_cpu_remarks(char ***remarks, const struct profile *profile, const struct region_result **groups)
{
	size_t count = 0;
	FOR_EACH(group, groups) {
		if (!was_often_off_cpu(profile, *group) || ++count > MOST_OFF_CPU_REMARKS)
			continue;
		SCOPED(free) char *key = group_title("", (*group)->name);
		arrput(*remarks,
		       text_format("%s was %s", key,
				   show_off_cpu(region_off_cpu(profile, *group), (*group)->figures->total).text));
	}
	if (count > MOST_OFF_CPU_REMARKS)
		arrput(*remarks, text_copy("A wider terminal has the time off the CPU of every group."));
}

static bool has_marks_of_its_own(const struct region_result *region, const struct region_result **groups)
{
	FOR_EACH(group, groups)
		if ((*group)->figures->marks & ~region->figures->marks & MARK_APPROXIMATE)
			return true;
	return false;
}

struct group_table group_table(const struct report *report, const struct region_result *region, bool lists_all,
			       size_t width)
{
	struct group_table table = { 0 };
	if (!region->groups)
		return table;
	SCOPED(array_free) const struct region_result **groups = ranked(report, region);
	// Powers of two are few, and gaps would spoil the picture.
	size_t most = region->by && text_starts(region->by, "log2(") ? MOST_POWERS_OF_TWO : MOST_ROWS + 3;
	SCOPED(array_free)
	const struct region_result **rest =
		!lists_all && arrlenu(groups) > most ? take_rest(groups, leading_event(report->profile)) : NULL;
	SCOPED(array_free) const struct region_result **rows = COPY_OF(groups);
	struct columns columns = columns_for(report->profile, region, groups);
	order_numbers(report, rows);
	table.grid = grid_of(&columns, rows, rest);
	// The percentiles are what a slow group is known by, so other columns give way first.
	while (!grid_fits(&table.grid, width) && (columns.has_off_cpu || columns.has_mean)) {
		if (columns.has_off_cpu)
			add_off_cpu_remarks(&table.remarks, report->profile, groups);
		columns.has_mean = columns.has_off_cpu;
		columns.has_off_cpu = false;
		grid_release(&table.grid);
		table.grid = grid_of(&columns, rows, rest);
	}
	if (!columns.leading && has_marks_of_its_own(region, groups))
		arrput(table.remarks,
		       text_copy("Times after ~ are rough, as the probes' own cost is large beside them."));
	if (rest)
		arrput(table.remarks,
		       text_format("-V lists all %s groups.", show_count((double)arrlen(region->groups)).text));
	return table;
}
