// Medians taken group by group would not add up to the region's. So each of a group's figures is from the run in which
// the region's total is the median, or is the mean of two such runs.
#include "profile/group_runs.h"

#include "profile/costs.h"

struct run_rank {
	double value, time;
	size_t run;
};

// Where the values are equal the time decides, so that as many figures as can be are from the same run.
static int compare_ranks(const void *left, const void *right)
{
	const struct run_rank *a = left, *b = right;
	return a->value != b->value ? ORDER(a->value, b->value)
	       : a->time != b->time ? ORDER(a->time, b->time)
				    : ORDER(a->run, b->run);
}

// The same run twice, if their number is odd.
struct middle_runs {
	size_t low, high;
};

static struct middle_runs middle_of(const double *values, const double *times)
{
	SCOPED(array_free) struct run_rank *ranks = NULL;
	for (size_t run = 0; run < arrlenu(values); run++)
		if (!isnan(values[run]))
			arrput(ranks, ((struct run_rank){ values[run], fmax(times[run], 0), run }));
	SORT(ranks, compare_ranks);
	size_t count = arrlenu(ranks);
	return count ? (struct middle_runs){ ranks[(count - 1) / 2].run, ranks[count / 2].run }
		     : (struct middle_runs){ 0, 0 };
}

// One group in each run.
struct group_runs {
	struct region_result *const *regions; // array
	size_t group;
};

// NULL where the run lacks the region.
static const struct region_result *group_in(struct group_runs runs, size_t run)
{
	return runs.regions[run] ? &runs.regions[run]->groups[runs.group] : NULL;
}

// An array of one member of the group, or of its figure for `event` unless that is -1.
static double *each_run(struct group_runs runs, ptrdiff_t event, size_t offset, double absent)
{
	double *values = NULL;
	for (size_t run = 0; run < arrlenu(runs.regions); run++) {
		const struct region_result *group = group_in(runs, run);
		const char *record = group && event >= 0 ? (const char *)&group->figures[event] : (const char *)group;
		arrput(values, record ? *(const double *)(record + offset) : absent);
	}
	return values;
}

// Sets the member to its value in the middle runs. Unless `list` is NULL, it gets the value of each run.
static void take_middle(struct group_runs runs, ptrdiff_t event, size_t offset, struct middle_runs middle,
			double absent, double **list)
{
	SCOPED(array_free) double *values = each_run(runs, event, offset, absent);
	struct region_result *into = &arrlast(runs.regions)->groups[runs.group];
	char *record = event >= 0 ? (char *)&into->figures[event] : (char *)into;
	double low = values[middle.low], high = values[middle.high];
	*(double *)(record + offset) = isnan(low) ? high : isnan(high) ? low : (low + high) / 2;
	if (list)
		*list = TAKE(values);
}

static void combine_figure(struct group_runs runs, ptrdiff_t event, struct middle_runs middle, struct figure *into)
{
	take_middle(runs, event, offsetof(struct figure, total), middle, 0, &into->runs);
	take_middle(runs, event, offsetof(struct figure, self), middle, 0, NULL);
	take_middle(runs, event, offsetof(struct figure, min), middle, NAN, NULL);
	take_middle(runs, event, offsetof(struct figure, p50), middle, NAN, &into->p50_runs);
	take_middle(runs, event, offsetof(struct figure, p99), middle, NAN, &into->p99_runs);
	take_middle(runs, event, offsetof(struct figure, max), middle, NAN, &into->max_runs);
	for (size_t run = 0; run + 1 < arrlenu(runs.regions); run++)
		if (group_in(runs, run))
			figure_pool(into, &group_in(runs, run)->figures[event]);
}

static void combine_counts(struct region_result *region, struct region_result *const *regions, const double *outermost)
{
	const double *times = region->figures->runs;
	struct middle_runs by_time = middle_of(times, times), by_calls = middle_of(outermost, times),
			   by_units = middle_of(region->unit_runs, times);
	FOR_EACH(group, region->groups) {
		struct group_runs runs = { regions, (size_t)(group - region->groups) };
		take_middle(runs, -1, offsetof(struct region_result, calls), by_calls, 0, &group->call_runs);
		group->outermost = group->calls;
		take_middle(runs, -1, offsetof(struct region_result, off_cpu.blocked), by_time, NAN, NULL);
		take_middle(runs, -1, offsetof(struct region_result, off_cpu.preempted), by_time, NAN, NULL);
		group->off_cpu.is_estimate |= region->off_cpu.is_estimate;
		if (isnan(region->units))
			continue;
		take_middle(runs, -1, offsetof(struct region_result, units), by_units, 0, &group->unit_runs);
		take_middle(runs, -1, offsetof(struct region_result, calls_without_units), by_units, 0, NULL);
	}
}

void groups_combine_runs(struct region_result *into, struct region_result *const *runs, const double *outermost)
{
	combine_counts(into, runs, outermost);
	for (ptrdiff_t event = 0; event < arrlen(into->figures); event++) {
		struct middle_runs middle = middle_of(into->figures[event].runs, into->figures->runs);
		FOR_EACH(group, into->groups)
			combine_figure((struct group_runs){ runs, (size_t)(group - into->groups) }, event, middle,
				       &group->figures[event]);
	}
}
