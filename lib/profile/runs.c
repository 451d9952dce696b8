#include "profile/runs.h"

#include "base/text.h"
#include "profile/costs.h"
#include "profile/group_runs.h"
#include "profile/groups.h"
#include "profile/median.h"
#include "profile/slowest.h"
#include "profile/tree_merge.h"

// One number from each record. A record that is NULL had no calls.
static double *gather(const void *const *records, size_t offset, double absent)
{
	double *values = NULL;
	FOR_EACH(record, records)
		arrput(values, *record ? *(const double *)((const char *)*record + offset) : absent);
	return values;
}

static void take_medians(void *into, const void *const *records, const size_t *offsets, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		SCOPED(array_free) double *values = gather(records, offsets[i], NAN);
		*(double *)((char *)into + offsets[i]) = median_of(values);
	}
}

static void combine_figure(struct figure *into, const void *const *figures)
{
	static const size_t offsets[] = { offsetof(struct figure, total),   offsetof(struct figure, self),
					  offsetof(struct figure, min),	    offsetof(struct figure, p50),
					  offsetof(struct figure, p99),	    offsetof(struct figure, max),
					  offsetof(struct figure, counted), offsetof(struct figure, sampled) };
	into->runs = gather(figures, offsetof(struct figure, total), 0);
	into->p50_runs = gather(figures, offsetof(struct figure, p50), NAN);
	into->p99_runs = gather(figures, offsetof(struct figure, p99), NAN);
	into->max_runs = gather(figures, offsetof(struct figure, max), NAN);
	take_medians(into, figures, offsets, COUNT_OF(offsets));
	FOR_EACH(figure, figures)
		if (*figure && *figure != into)
			figure_pool(into, *figure);
}

static void combine_region(struct region_result *into, const void *const *regions)
{
	static const size_t offsets[] = {
		offsetof(struct region_result, calls),		 offsetof(struct region_result, outermost),
		offsetof(struct region_result, unwound),	 offsetof(struct region_result, unfinished),
		offsetof(struct region_result, migrated),	 offsetof(struct region_result, skipped),
		offsetof(struct region_result, probe_time),	 offsetof(struct region_result, trapped_crossings),
		offsetof(struct region_result, units),		 offsetof(struct region_result, calls_without_units),
		offsetof(struct region_result, off_cpu.blocked), offsetof(struct region_result, off_cpu.preempted),
		offsetof(struct region_result, iterations)
	};
	into->call_runs = gather(regions, offsetof(struct region_result, calls), 0);
	into->unit_runs = into->per ? gather(regions, offsetof(struct region_result, units), 0) : NULL;
	take_medians(into, regions, offsets, COUNT_OF(offsets));
	FOR_EACH(each, regions) {
		const struct region_result *region = *each;
		into->status = region ? LESSER(into->status, region->status) : into->status;
		for (size_t i = 0; region && region != into && i < arrlenu(region->notes); i++)
			strings_add_once(&into->notes, region->notes[i]);
	}
	for (size_t i = 0; i < arrlenu(into->figures); i++) {
		SCOPED(array_free) const void **figures = NULL;
		FOR_EACH(each, regions)
			arrput(figures, *each ? &((const struct region_result *)*each)->figures[i] : NULL);
		combine_figure(&into->figures[i], figures);
	}
}

// What another run says of single calls. The last may not have come to the region at all.
static void take_calls(struct region_result *into, const struct region_result *from)
{
	into->by = into->by ? into->by : text_copy(from->by);
	into->per = into->per ? into->per : text_copy(from->per);
	into->off_cpu.is_estimate |= from->off_cpu.is_estimate;
	slowest_merge(into, from, NULL);
}

static void combine_with_groups(struct region_result *into, const void *const *regions)
{
	SCOPED(array_free) struct region_result **present = NULL;
	SCOPED(array_free) double *outermost = gather(regions, offsetof(struct region_result, outermost), NAN);
	FOR_EACH(region, regions) {
		if (*region)
			arrput(present, (struct region_result *)*region);
		if (*region && *region != into)
			take_calls(into, *region);
	}
	groups_align(present);
	combine_region(into, regions);
	if (into->groups)
		groups_combine_runs(into, (struct region_result *const *)regions, outermost);
}

static void move_code(struct region_result *into, const struct region_result *from)
{
	into->functions = from->functions;
	into->contexts = from->contexts;
	into->contexts_are_cut = from->contexts_are_cut;
	into->callers_are_missing = from->callers_are_missing;
}

// Medians taken block by block would add up to nothing that is reported, so the code is all from one run.
static void take_median_code(struct region_result *into, const void *const *regions, size_t event)
{
	const struct figure *figure = &into->figures[event];
	size_t nearest = arrlenu(regions) - 1;
	for (size_t run = 0; run < arrlenu(regions); run++)
		if (regions[run] &&
		    fabs(figure->runs[run] - figure->total) < fabs(figure->runs[nearest] - figure->total))
			nearest = run;
	struct region_result *from = (struct region_result *)regions[nearest];
	struct region_result spare = { 0 };
	move_code(&spare, from);
	move_code(from, into);
	move_code(into, &spare);
	if (into->functions && figure->runs[nearest] != figure->total)
		arrput(into->notes,
		       text_format("its functions are those of run %zu, the nearest to the median", nearest + 1));
}

void profile_combine_runs(struct profile *const *runs)
{
	struct profile *last = arrlast(runs);
	SCOPED(array_free) struct region_lookup **lookups = NULL;
	SCOPED(array_free) double *elapsed = NULL;
	ptrdiff_t instructions = profile_find_event(last, code_event_names[CODE_INSTRUCTIONS]);
	FOR_EACH(run, runs) {
		SCOPED(free) char *origin = text_format("run %td", run - runs + 1);
		profile_name_slow_calls(*run, origin);
		if (*run != last)
			profile_add_files(last, *run);
		arrput(lookups, region_lookup_create(*run));
		arrput(elapsed, (*run)->elapsed);
	}
	FOR_EACH(region, last->regions) {
		SCOPED(array_free) const void **regions = NULL;
		FOR_EACH(lookup, lookups)
			arrput(regions, region_lookup_find(*lookup, region->name));
		combine_with_groups(region, regions);
		if (instructions >= 0 && regions)
			take_median_code(region, regions, (size_t)instructions);
	}
	FOR_EACH(lookup, lookups)
		region_lookup_free(*lookup);
	tree_combine_runs(runs);
	last->elapsed = median_of(elapsed);
	last->run_count = (double)arrlen(runs);
}

static void take_figures(struct region_result *into, struct region_result *from, const size_t *events)
{
	FOR_EACH(event, events) {
		struct figure *figure = &into->figures[*event], unmeasured = *figure;
		*figure = from->figures[*event];
		from->figures[*event] = unmeasured;
		figure->marks |= from->calls != into->calls && !isnan(figure->total) ? MARK_APPROXIMATE : 0;
	}
}

static void add_region_pass(struct region_result *into, struct region_result *from, const size_t *events)
{
	SCOPED(array_free) struct region_result **both = NULL;
	arrput(both, into);
	arrput(both, from);
	groups_align(both);
	for (size_t i = 0; i < arrlenu(into->groups); i++)
		take_figures(&into->groups[i], &from->groups[i], events);
	take_figures(into, from, events);
	slowest_merge(into, from, NULL);
	for (size_t row = 0; arrlen(from->threads) == arrlen(into->threads) && row < arrlenu(into->threads); row++) {
		FOR_EACH(event, events) {
			into->threads[row].totals[*event] = from->threads[row].totals[*event];
			into->threads[row].selves[*event] = from->threads[row].selves[*event];
		}
	}
	if (from->calls != into->calls && !isnan(into->calls))
		strings_add_once(&into->notes, "it was called a different number of times in each pass");
}

void profile_add_pass(struct profile *into, struct profile *from, const size_t *events)
{
	SCOPED(region_lookup_free) struct region_lookup *lookup = region_lookup_create(from);
	tree_add_pass(into, from, events);
	FOR_EACH(region, into->regions) {
		struct region_result *other = region_lookup_find(lookup, region->name);
		if (other)
			add_region_pass(region, other, events);
	}
}
