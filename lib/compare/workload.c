#include "compare/workload.h"

#include "base/text.h"

// Calls within this ratio of each other do the same work, so the number of them does not change their mean.
static const double ALIKE_CALLS = 1.01;

// As in -test.benchtime=100x and --benchmark_min_time=100x. A Go test that runs no benchmark follows no clock either.
static bool has_fixed_iterations(const struct profile *profile)
{
	bool runs_benchmarks = !text_starts(profile->harness, "go ");
	for (size_t i = 1; i < arrlenu(profile->command); i++) {
		const char *word = profile->command[i];
		bool has_value = strchr(word, '=') || i + 1 == arrlenu(profile->command);
		const char *value = has_value ? word : profile->command[i + 1];
		if ((strstr(word, "benchtime") || strstr(word, "benchmark_min_time")) && text_ends(value, "x"))
			return true;
		runs_benchmarks |= strstr(word, "test.bench") != NULL;
	}
	return !runs_benchmarks;
}

static bool has_alike_calls(const struct profile *profile, const struct region_result *region)
{
	const struct figure *figure = &region->figures[GREATER(profile_find_event(profile, "instructions"), 0)];
	return region->outermost > 1 && figure->p99 <= ALIKE_CALLS * figure->min;
}

static bool has_units(const struct region_pair *pair)
{
	return pair->before->units > 0 && pair->after->units > 0 && pair_has_same_units(pair);
}

bool pair_follows_clock(const struct profile *after, const struct region_pair *pair, enum basis basis)
{
	if (!after->harness || !pair->before || !pair->after || region_is_benchmark(pair->after) ||
	    !(pair->before->calls > 0 && pair->after->calls > 0) || has_fixed_iterations(after))
		return false;
	// The clock also sets the share that each group has in its region.
	if (basis == BASIS_PER_UNIT && has_units(pair))
		return arrlen(pair->after->groups) > 1;
	return basis == BASIS_TOTAL || !has_alike_calls(after, pair->after);
}

bool pair_differs_in_set_up(const struct region_pair *pair)
{
	return strings_contain(pair->before->notes, SET_UP_NOTE) != strings_contain(pair->after->notes, SET_UP_NOTE);
}

enum basis pair_fair_basis(const struct region_pair *pair)
{
	if (has_units(pair) && pair->before->units != pair->after->units)
		return BASIS_PER_UNIT;
	bool both_ran = pair->before->calls > 0 && pair->after->calls > 0;
	return both_ran && pair->before->calls != pair->after->calls ? BASIS_PER_CALL : BASIS_TOTAL;
}

char *clock_advice(const struct profile *after)
{
	return text_format("the sides need not have done the same amount of work, as %s chooses its iterations by the "
			   "clock; --benchmarks in place of -r compares one iteration of each benchmark",
			   after->harness);
}

char *pair_uneven_work(const struct profile *after, const struct region_pair *pair, enum basis basis)
{
	const struct region_result *old = pair->before, *new = pair->after;
	enum basis fair = pair_fair_basis(pair);
	if (pair_follows_clock(after, pair, fair == BASIS_PER_CALL && basis == BASIS_TOTAL ? fair : basis))
		return clock_advice(after);
	if (fair == BASIS_PER_UNIT &&
	    (basis == BASIS_TOTAL || (basis == BASIS_PER_CALL && old->units / old->calls != new->units / new->calls)))
		return text_format(
			"the sides did different amounts of work (%.0f units, then %.0f), which /unit allows for",
			old->units, new->units);
	if (fair == BASIS_PER_CALL && basis == BASIS_TOTAL)
		return text_format(
			"the sides made different numbers of calls (%.0f, then %.0f), which /call allows for",
			old->calls, new->calls);
	return NULL;
}
