#include "compare/compare.h"

#include "base/text.h"
#include "compare/traps.h"
#include "compare/workload.h"
#include "metric/derived.h"
#include "metric/models.h"
#include "metric/topdown.h"
#include "profile/caches.h"
#include "profile/groups.h"
#include "profile/median.h"

enum { MOST_RUNS_SUGGESTED = 10000, MOST_REGIONS_NAMED = 3 };

const char *const verdict_names[] = { "worse", "better", "inconclusive", "same", "none" };

static bool differ(const char *a, const char *b)
{
	return a && b && !text_equal(a, b);
}

static PRINTF_LIKE(2, 3) void warn(struct comparison *comparison, const char *format, ...)
{
	char *text = TEXT_FROM_ARGUMENTS(format);
	arrput(comparison->warnings, text);
}

// Its number means something else on each CPU.
static bool is_raw(const char *canonical)
{
	return strchr(canonical, '=') ||
	       (*canonical == 'r' && strspn(canonical + 1, "0123456789abcdef") == strcspn(canonical + 1, ":"));
}

ptrdiff_t comparison_old_event(const struct comparison *comparison, size_t event)
{
	const char *canonical = comparison->after->events[event].canonical;
	if (differ(comparison->before->cpu, comparison->after->cpu) && is_raw(canonical))
		return -1;
	FOR_EACH(old, comparison->before->events)
		if (!strcasecmp(old->canonical, canonical))
			return old - comparison->before->events;
	return -1;
}

static void check_events(struct comparison *comparison)
{
	const struct profile *before = comparison->before, *after = comparison->after;
	FOR_EACH(event, after->events) {
		ptrdiff_t old = comparison_old_event(comparison, (size_t)(event - after->events));
		if (old < 0 && !event->hidden && !event_is_simulated(event))
			warn(comparison, "%s is not compared: %s", event->key,
			     profile_find_event(before, event->canonical) < 0
				     ? "only the new side counted it"
				     : "its code means something else on each CPU");
		else if (old >= 0 && event_is_translated(&before->events[old]) != event_is_translated(event))
			warn(comparison,
			     "%s was counted in software on the %s side only, and a CPU's counter reads a little "
			     "differently; use --count for both or neither",
			     event->key, event_is_translated(event) ? "new" : "old");
		else if (old >= 0 && differ(before->events[old].method, event->method))
			warn(comparison, "%s was counted in different ways (%s, then %s)", event->key,
			     before->events[old].method, event->method);
	}
	FOR_EACH(event, before->events)
		if (!event->hidden && !event_is_simulated(event) && profile_find_event(after, event->canonical) < 0)
			warn(comparison, "%s is not compared: only the old side counted it", event->key);
	if (!before->caches.line != !after->caches.line)
		warn(comparison, "the sim-* events are not compared: only the %s side was measured with --simulate",
		     after->caches.line ? "new" : "old");
}

static struct error *check_conditions(struct comparison *comparison)
{
	const struct profile *before = comparison->before, *after = comparison->after;
	if (differ(before->architecture, after->architecture))
		return error_hint(error_new("cannot compare a profile from %s with one from %s", before->architecture,
					    after->architecture),
				  "measure both builds on one machine");
	if (differ(before->scope, after->scope))
		return error_hint(
			error_new("cannot compare counts of a %s with counts of a %s", before->scope, after->scope),
			"measure both with the same regions and the same --scope");
	if (arrlen(before->regions) && arrlen(after->regions) &&
	    profile_has_benchmarks(before) != profile_has_benchmarks(after))
		return error_hint(error_new("cannot compare iterations of benchmarks with whole regions"),
				  "measure both with --benchmarks, or neither");
	struct error *err = caches_check_alike(&before->caches, &after->caches);
	if (err)
		return error_context(err, "cannot compare the profiles");
	if (differ(before->cpu, after->cpu))
		warn(comparison, "the CPUs differ (%s, then %s), so only counts of work say much", before->cpu,
		     after->cpu);
	if (differ(before->engine, after->engine))
		warn(comparison, "the engines differ (%s, then %s), and disturb short regions differently",
		     before->engine, after->engine);
	if (before->exit_status > 0 || after->exit_status > 0)
		warn(comparison, "the %s program failed, with status %g", after->exit_status > 0 ? "new" : "old",
		     after->exit_status > 0 ? after->exit_status : before->exit_status);
	if (before->ranks != after->ranks)
		warn(comparison, "the sides are sums over different numbers of profiles (%g, then %g)", before->ranks,
		     after->ranks);
	check_events(comparison);
	return NULL;
}

// The first few, and how many more there are. NULL for none. The caller frees it.
static char *some_of(const char *const *names)
{
	char *text = NULL;
	for (size_t i = 0; i < LESSER(arrlenu(names), (size_t)MOST_REGIONS_NAMED); i++)
		text_append(&text, "%s%s", i ? ", " : "", names[i]);
	if (arrlen(names) > MOST_REGIONS_NAMED)
		text_append(&text, " and %zu more", arrlenu(names) - MOST_REGIONS_NAMED);
	return text;
}

static void warn_of_traps(struct comparison *comparison, enum trapped_side side)
{
	SCOPED(array_free) const char **regions = NULL;
	FOR_EACH(pair, comparison->pairs)
		if (pair->before && pair->after && trapped_side_of(comparison->before, comparison->after, pair) == side)
			arrput(regions, pair->name);
	SCOPED(free) char *names = some_of(regions);
	if (names)
		warn(comparison, "no verdict on time for %s: %s", names, trapped_side_describe(side));
}

static void warn_of_breakdowns(struct comparison *comparison, bool on_new_side)
{
	SCOPED(array_free) const char **regions = NULL;
	SCOPED(free) char *absence = NULL;
	FOR_EACH(pair, comparison->pairs) {
		struct breakdown breakdown;
		if (!pair->before || !pair->after ||
		    !breakdown_of(on_new_side ? comparison->after : comparison->before,
				  on_new_side ? pair->after : pair->before, -1, &breakdown) ||
		    !breakdown.flaw)
			continue;
		arrput(regions, pair->name);
		absence = absence ? absence : breakdown_absence(&breakdown);
	}
	SCOPED(free) char *names = some_of(regions);
	if (names)
		warn(comparison, "top-down is not compared for %s: on the %s side it is %s", names,
		     on_new_side ? "new" : "old", absence);
}

static bool both_ran(const struct region_pair *pair)
{
	return pair->before && pair->after && pair->before->status == STATUS_MEASURED &&
	       pair->after->status == STATUS_MEASURED;
}

static bool lacks_same_keys(const struct region_pair *pair)
{
	return !pair_has_same_keys(pair);
}

static bool lacks_same_units(const struct region_pair *pair)
{
	return !pair_has_same_units(pair);
}

static bool may_hide_keys(const struct region_pair *pair)
{
	return pair_has_same_keys(pair) && (region_has_other_keys(pair->before) || region_has_other_keys(pair->after));
}

static bool lacks_one_call_graph(const struct region_pair *pair)
{
	return pair->before->functions && pair->after->functions &&
	       code_functions_have_graph(pair->before->functions) != code_functions_have_graph(pair->after->functions);
}

static void warn_of_regions(struct comparison *comparison, bool (*applies)(const struct region_pair *pair),
			    const char *what)
{
	SCOPED(array_free) const char **regions = NULL;
	FOR_EACH(pair, comparison->pairs)
		if (both_ran(pair) && applies(pair))
			arrput(regions, pair->name);
	SCOPED(free) char *names = some_of(regions);
	if (names)
		warn(comparison, "%s: %s", names, what);
}

static bool follows_clock(const struct region_pair *pair)
{
	return pair->follows_clock;
}

static void warn_of_work(struct comparison *comparison)
{
	FOR_EACH(pair, comparison->pairs)
		pair->follows_clock =
			both_ran(pair) && pair_follows_clock(comparison->after, pair,
							     pair->after->units > 0 ? BASIS_PER_UNIT : BASIS_PER_CALL);
	SCOPED(free) char *advice = comparison->after->harness ? clock_advice(comparison->after) : NULL;
	if (advice)
		warn_of_regions(comparison, follows_clock, advice);
	warn_of_regions(comparison, pair_differs_in_set_up, SET_UP_ON_ONE_SIDE);
}

static void warn_of_values(struct comparison *comparison)
{
	warn_of_regions(comparison, lacks_same_keys,
			"groups are not compared, as the sides were not measured with the same --by");
	warn_of_regions(comparison, lacks_same_units,
			"costs per unit are not compared, as the sides were not measured with the same --per");
	warn_of_regions(
		comparison, lacks_one_call_graph,
		"one side has no call graph, so callers are not named, and work that only moved counts as a change");
	warn_of_regions(comparison, may_hide_keys,
			"a group that seems new or vanished may be among " OTHER_KEYS_NAME " on the other side");
}

struct builder {
	struct comparison *comparison;
	struct rank_tables *tables; // NULL while the tests are only being counted.
	ptrdiff_t *old_events;	    // array, by new event
	size_t *family;		    // That of the rows which are being added.
};

static void judge(struct change_row *row, size_t runs, bool steady, size_t family)
{
	const struct change *change = &row->change;
	bool more_is_better = row->basis == BASIS_SHARE &&
			      (text_equal(row->event, "retiring") || text_equal(row->event, "light_operations"));
	// An interval reaches twice the tolerance when the counts differ by no more than it.
	double band = fmax(SAME_WITHIN, 2 * change->tolerance);
	row->runs_needed = NAN;
	bool is_negligible = fabs(change->low) < NEGLIGIBLE_CHANGE && fabs(change->high) < NEGLIGIBLE_CHANGE;
	if (!is_negligible && (change->low > 0 || change->high < 0)) {
		row->verdict = (change->low > 0) == more_is_better ? VERDICT_BETTER : VERDICT_WORSE;
	} else if ((change->low >= -band && change->high <= band) ||
		   (row->is_of_iteration && fmax(change->before, change->after) < ITERATION_TOLERANCE_FLOOR) ||
		   ((steady || change->before == 0) && runs > 1 && change->estimate == 0 &&
		    change->after == change->before)) {
		row->verdict = VERDICT_SAME;
	} else {
		// An interval shrinks with the root of the runs, until it leaves out zero or fits in the band around
		// it.
		double room = fmax(fabs(change->estimate), SAME_WITHIN - fabs(change->estimate));
		double factor = pow((change->high - change->low) / 2 / room, 2);
		double enough = isfinite(factor) && !change->at_face_value
					? fmin(ceil((double)runs * factor), MOST_RUNS_SUGGESTED)
					: 0;
		row->verdict = VERDICT_INCONCLUSIVE;
		row->runs_needed = fmax(enough, (double)GREATER(runs + 1, runs_for_shift(family)));
	}
}

static bool varies(const double *samples)
{
	FOR_EACH(sample, samples)
		if (*sample != *samples)
			return true;
	return false;
}

// Takes over the samples.
static void add_row(struct builder *builder, struct region_pair *pair, struct change_row row,
		    struct repeatability repeatability, double *before, double *after)
{
	size_t *family = builder->family;
	if (before && after && row.marks & MARK_DISTORTED) {
		row.change = (struct change){ median_of(before), median_of(after), NAN, NAN, NAN, NAN, false, 0 };
		row.verdict = VERDICT_NONE;
		row.runs_needed = NAN;
		if (builder->tables)
			arrput(pair->rows, row);
	} else if (before && after && !builder->tables) {
		*family += !row.repeats_other && (varies(before) || varies(after) ||
						  (!repeatability.is_work && arrlen(after) == 1 && *before != *after));
	} else if (before && after) {
		if (row.basis == BASIS_SHARE) {
			struct shift shift = shift_between(builder->tables, before, after, *family);
			row.change = (struct change){ median_of(before), median_of(after), shift.estimate, shift.low,
						      shift.high,	 shift.p,	   false,	   0 };
			change_set_estimate(&row.change, row.change.after - row.change.before);
		} else if (row.repeats_other) {
			row.change = arrlast(pair->rows).change;
			row.change.before = median_of(before);
			row.change.after = median_of(after);
		} else {
			row.change = change_between(builder->tables, before, after, repeatability, *family);
		}
		judge(&row, LESSER(arrlenu(before), arrlenu(after)), !varies(before) && !varies(after), *family);
		if (pair->before->calls > 0 && pair->after->calls == 0) {
			row.verdict = VERDICT_NONE;
			row.runs_needed = NAN;
		}
		arrput(pair->rows, row);
	}
	arrfree(before);
	arrfree(after);
}

static void sample_shares(const struct profile *profile, const struct region_result *region,
			  double *samples[NODE_COUNT], unsigned *marks)
{
	struct breakdown breakdown;
	if (!breakdown_of(profile, region, -1, &breakdown) || breakdown.flaw)
		return;
	for (ptrdiff_t run = 0;
	     run < GREATER(arrlen(region->figures->runs), 1) && breakdown_of(profile, region, run, &breakdown); run++) {
		*marks |= breakdown.flaw ? 0 : breakdown.marks;
		for (size_t node = 0; node < NODE_COUNT; node++)
			if (isfinite(breakdown.shares[node]))
				arrput(samples[node], breakdown.shares[node]);
	}
}

static void add_shares(struct builder *builder, struct region_pair *pair, unsigned marks)
{
	double *before[NODE_COUNT] = { 0 }, *after[NODE_COUNT] = { 0 };
	sample_shares(builder->comparison->before, pair->before, before, &marks);
	sample_shares(builder->comparison->after, pair->after, after, &marks);
	for (size_t node = 0; node < NODE_COUNT; node++) {
		struct change_row row = {
			.event = topdown_nodes[node].key, .unit = "share", .basis = BASIS_SHARE, .marks = marks
		};
		add_row(builder, pair, row, (struct repeatability){ 0 }, before[node], after[node]);
	}
}

// For a region, or one of its groups.
static void add_rows(struct builder *builder, struct region_pair *pair, unsigned trap_marks, bool has_units)
{
	const struct comparison *comparison = builder->comparison;
	const struct region_result *before = pair->before, *after = pair->after;
	bool same_calls = before->calls == after->calls && after->calls > 0 && !varies(before->call_runs) &&
			  !varies(after->call_runs);
	bool is_benchmark = region_is_benchmark(before) && region_is_benchmark(after);
	if (!is_benchmark)
		add_row(builder, pair, (struct change_row){ .event = "calls", .unit = "count" },
			(struct repeatability){ .is_work = true }, run_values_of(before, 0, BASIS_CALLS),
			run_values_of(after, 0, BASIS_CALLS));
	for (size_t event = 0; event < arrlenu(builder->old_events); event++) {
		const struct profile_event *facts = &comparison->after->events[event];
		if (builder->old_events[event] < 0 || facts->hidden)
			continue;
		size_t old = (size_t)builder->old_events[event];
		struct figure_place from = { comparison->before, before, old },
				    to = { comparison->after, after, event };
		struct change_row row = { .event = facts->key, .unit = facts->unit, .basis = BASIS_PER_CALL };
		row.marks = before->figures[old].marks | after->figures[event].marks;
		row.marks |= event_name_is_work(facts->canonical) ? 0 : trap_marks;
		row.is_recursive = before->outermost < before->calls || after->outermost < after->calls;
		row.is_of_iteration = is_benchmark;
		if (is_benchmark)
			row.basis = BASIS_PER_UNIT;
		add_row(builder, pair, row, repeatability_of(from, to, row.basis),
			run_values_of(before, old, row.basis), run_values_of(after, event, row.basis));
		if (is_benchmark)
			continue;
		row.basis = BASIS_TOTAL;
		row.is_recursive = false;
		row.repeats_other = same_calls;
		add_row(builder, pair, row, repeatability_of(from, to, row.basis),
			run_values_of(before, old, row.basis), run_values_of(after, event, row.basis));
		if (!has_units || (before->figures[old].total == 0 && after->figures[event].total == 0))
			continue;
		row.basis = BASIS_PER_UNIT;
		row.repeats_other = false;
		row.marks |= marks_per_unit(before, old) | marks_per_unit(after, event);
		add_row(builder, pair, row, repeatability_of(from, to, row.basis),
			run_values_of(before, old, row.basis), run_values_of(after, event, row.basis));
	}
}

static void add_region_rows(struct builder *builder, struct region_pair *pair)
{
	struct comparison *comparison = builder->comparison;
	unsigned trap_marks =
		trapped_side_of(comparison->before, comparison->after, pair) == TRAPPED_ALIKE ? 0 : MARK_DISTORTED;
	builder->family = &comparison->family;
	add_rows(builder, pair, trap_marks, pair_has_same_units(pair));
	add_shares(builder, pair, trap_marks);
	builder->family = &comparison->group_family;
	FOR_EACH(group, pair->groups)
		if (group->before && group->after)
			add_rows(builder, group, trap_marks, pair_has_same_units(pair));
}

// Twice as much and half as much are equally large changes.
static double size_of(const struct change_row *row)
{
	double estimate = row->change.estimate;
	if (row->verdict == VERDICT_NONE)
		return -1;
	return row->basis == BASIS_SHARE ? fabs(estimate) : estimate <= -1 ? INFINITY : fabs(log1p(estimate));
}

static int compare_rows(const void *left, const void *right)
{
	const struct change_row *a = left, *b = right;
	bool a_clear = a->verdict <= VERDICT_BETTER, b_clear = b->verdict <= VERDICT_BETTER;
	if (a_clear != b_clear || size_of(a) != size_of(b))
		return a_clear != b_clear ? ORDER(b_clear, a_clear) : ORDER(size_of(b), size_of(a));
	return text_equal(a->event, b->event) || a->basis == BASIS_CALLS || b->basis == BASIS_CALLS
		       ? ORDER(a->basis, b->basis)
		       : strcmp(a->event, b->event);
}

static int compare_pairs(const void *left, const void *right)
{
	const struct region_pair *a = left, *b = right;
	if (!a->rows || !b->rows)
		return a->rows != b->rows ? ORDER(!a->rows, !b->rows) : strcmp(a->name, b->name);
	struct change_row first = *a->rows, second = *b->rows;
	first.event = a->name;
	second.event = b->name;
	first.basis = first.basis == BASIS_SHARE ? BASIS_SHARE : BASIS_TOTAL;
	second.basis = second.basis == BASIS_SHARE ? BASIS_SHARE : BASIS_TOTAL;
	return compare_rows(&first, &second);
}

static void add_all_rows(struct builder *builder)
{
	FOR_EACH(pair, builder->comparison->pairs)
		if (pair->before && pair->after)
			add_region_rows(builder, pair);
}

struct error *comparison_create(const struct profile *before, const struct profile *after, struct comparison **out)
{
	SCOPED(comparison_destroy) struct comparison *comparison = NEW(struct comparison);
	*comparison = (struct comparison){ .before = before, .after = after };
	TRY(check_conditions(comparison));
	comparison->pairs = pair_regions(before, after);
	warn_of_traps(comparison, TRAPPED_OLD);
	warn_of_traps(comparison, TRAPPED_NEW);
	warn_of_breakdowns(comparison, false);
	warn_of_breakdowns(comparison, true);
	warn_of_values(comparison);
	warn_of_work(comparison);
	comparison->sampled = compare_samples(before->samples, after->samples, &comparison->warnings);
	FOR_EACH(pair, comparison->pairs)
		if (pair->before && pair->after && pair_has_same_keys(pair))
			pair->groups = pair_groups(pair);
	struct builder builder = { .comparison = comparison };
	for (size_t i = 0; i < arrlenu(after->events); i++)
		arrput(builder.old_events, comparison_old_event(comparison, i));
	add_all_rows(&builder);
	builder.tables = rank_tables_create();
	add_all_rows(&builder);
	rank_tables_destroy(builder.tables);
	arrfree(builder.old_events);
	FOR_EACH(pair, comparison->pairs) {
		SORT(pair->rows, compare_rows);
		FOR_EACH(group, pair->groups)
			SORT(group->rows, compare_rows);
		SORT(pair->groups, compare_pairs);
		if (pair->before && pair->after)
			pair->functions = pair_functions(comparison->before, comparison->after, pair);
	}
	SORT(comparison->pairs, compare_pairs);
	*out = TAKE(comparison);
	return NULL;
}

void comparison_destroy(struct comparison *comparison)
{
	if (!comparison)
		return;
	FOR_EACH(pair, comparison->pairs) {
		FOR_EACH(group, pair->groups)
			arrfree(group->rows);
		arrfree(pair->groups);
		arrfree(pair->rows);
		function_changes_free(pair->functions);
	}
	FOR_EACH(pair, comparison->sampled)
		arrfree(pair->rows);
	arrfree(comparison->sampled);
	arrfree(comparison->pairs);
	strings_free(comparison->warnings);
	free(comparison);
}
