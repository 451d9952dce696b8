// The statistics against enumeration and published tables, and whole gates under simulated noise.
#include "compare/gate.h"
#include "profile/runs.h"
#include "unit.h"

enum { REGIONS = 50, RUNS = 10, TRIALS = 1000 };

static double *series(double first, double step, int count)
{
	double *values = NULL;
	for (int i = 0; i < count; i++)
		arrput(values, first + step * i);
	return values;
}

// Every way to deal 11 ranks into 5 and 6 is tried, and those at least as lopsided are counted.
TEST(p_values_agree_with_enumeration)
{
	enum { BEFORE = 5, ALL = 11, PAIRS = BEFORE * (ALL - BEFORE) };
	int inversions[1 << ALL], ways = 0;
	struct rank_tables *tables = rank_tables_create();
	for (unsigned deal = 0; deal < 1 << ALL; deal++) {
		int count = 0;
		for (unsigned rank = 0; rank < ALL; rank++)
			count += deal >> rank & 1 ? __builtin_popcount(~deal & ((1U << rank) - 1)) : 0;
		inversions[deal] = __builtin_popcount(deal) == BEFORE ? LESSER(count, PAIRS - count) : -1;
		ways += inversions[deal] >= 0;
	}
	for (unsigned deal = 0; deal < 1 << ALL; deal++) {
		SCOPED(array_free) double *before = NULL;
		SCOPED(array_free) double *after = NULL;
		int as_extreme = 0;
		if (inversions[deal] < 0)
			continue;
		for (unsigned other = 0; other < 1 << ALL; other++)
			as_extreme += inversions[other] >= 0 && inversions[other] <= inversions[deal];
		for (unsigned rank = 0; rank < ALL; rank++)
			arrput(*(deal >> rank & 1 ? &before : &after), rank);
		struct shift shift = shift_between(tables, before, after, 1);
		assert_near(shift.p, (double)as_extreme / ways, 1e-9);
		assert_int_equal(shift.low > 0 || shift.high < 0, shift.p <= 0.05);
	}
	rank_tables_destroy(tables);
}

// The two-sided 5% critical values of U are 23 for 10 and 10, and 127 for 20 and 20.
TEST(intervals_use_the_tabled_critical_values)
{
	static const int sizes[] = { 10, 20 }, critical[] = { 23, 127 };
	struct rank_tables *tables = rank_tables_create();
	for (size_t i = 0; i < COUNT_OF(sizes); i++) {
		int count = sizes[i], pairs = count * count; // The differences are then 0, 1, 2 and so on.
		SCOPED(array_free) double *before = series(0, -1, count);
		SCOPED(array_free) double *after = series(0, count, count);
		struct shift shift = shift_between(tables, before, after, 1);
		assert_near(shift.estimate, (pairs - 1) / 2.0, 0);
		assert_near(shift.low, critical[i], 0);
		assert_near(shift.high, pairs - 1 - critical[i], 0);
	}
	rank_tables_destroy(tables);
}

// The sign test's 95% interval of 20 values runs from the 6th to the 15th.
TEST(the_runs_that_are_asked_for_are_just_enough)
{
	double low, high;
	SCOPED(array_free) double *twenty = series(1, 1, 20);
	assert_true(median_interval(twenty, 1, &low, &high) && low == 6 && high == 15);
	struct rank_tables *tables = rank_tables_create();
	for (size_t family = 1; family <= 100000; family *= 10) {
		for (int fewer = 0; fewer < 2; fewer++) {
			SCOPED(array_free) double *side = series(1, 1, (int)runs_for_shift(family) - fewer);
			SCOPED(array_free) double *alone = series(1, 1, (int)runs_for_median(family) - fewer);
			assert_int_equal(isnan(shift_between(tables, side, side, family).low) != 0, fewer);
			assert_int_equal(median_interval(alone, family, &low, &high), !fewer);
		}
	}
	rank_tables_destroy(tables);
}

// Exponential noise, with a standard deviation of 3%: runs are only ever slowed, and now and then by a lot.
static struct profile *noisy_profile(unsigned short seed[3], double shift_of_first)
{
	struct profile *profile = profile_create();
	profile_add_event(profile, (struct profile_event){ .key = "time", .canonical = "time", .unit = "ns" });
	for (int i = 0; i < REGIONS; i++) {
		SCOPED(free) char *name = text_format("region%d", i);
		struct region_result *region = profile_add_region(profile, name);
		region->status = STATUS_MEASURED;
		region->calls = 1;
		for (int run = 0; run < RUNS; run++)
			arrput(region->figures->runs,
			       1e6 * (i ? 1 : 1 + shift_of_first) * (1 - 0.03 * log(1 - erand48(seed))));
	}
	return profile;
}

static int count_failed_gates(double shift)
{
	unsigned short seed[3] = { 2, 7, 1 };
	struct limit *limits = NULL;
	int failures = 0;
	assert_ok(limit_parse("time>2%", arraddnptr(limits, 1)));
	for (int trial = 0; trial < TRIALS; trial++) {
		SCOPED(profile_destroy) struct profile *before = noisy_profile(seed, 0);
		SCOPED(profile_destroy) struct profile *after = noisy_profile(seed, shift);
		struct comparison comparison = { .before = before,
						 .after = after,
						 .pairs = pair_regions(before, after) };
		SCOPED(array_free) struct gate_result *results = NULL;
		bool any = false;
		assert_ok(gates_apply(limits, after, &comparison, &results));
		assert_int_equal(arrlen(results), REGIONS);
		FOR_EACH(result, results)
			any |= gate_failed(result) && (shift == 0 || text_equal(result->region, "region0"));
		failures += any;
		arrfree(comparison.pairs);
	}
	limits_free(limits);
	print_message("# a shift of %.0f%% failed %d gates of %d\n", 100 * shift, failures, TRIALS);
	return failures;
}

TEST(a_gate_of_50_unchanged_regions_seldom_fails)
{
	assert_in_range(count_failed_gates(0), 0, TRIALS / 100);
}

TEST(a_15_percent_shift_in_one_of_50_regions_is_caught)
{
	assert_in_range(count_failed_gates(0.15), TRIALS * 95 / 100, TRIALS);
}

TEST(regions_pair_across_what_a_rebuild_changes)
{
	static const struct {
		const char *before, *after;
		bool same;
	} cases[] = {
		{ "f.isra.0", "f.constprop.3", true },
		{ "f@/old/libx.so.1", "f@libx.so.2.1", true },
		{ "f@libx-1.2.so", "f@libx-1.3.so", true },
		{ "_ZN5krate1f17h0123456789abcdefE", "_ZN5krate1f17hfedcba9876543210E", true },
		{ "krate::f::h0123456789abcdef", "krate::f", true },
		{ "/old/a.c:10-/old/a.c:20", "new/a.c:10-20", true },
		{ "a.c:10-20", "a.c:11-21", false },
		{ "f@libx.so", "f@liby.so", false },
		{ "f(int)", "f(double)", false },
	};
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		SCOPED(profile_destroy) struct profile *before = profile_create();
		SCOPED(profile_destroy) struct profile *after = profile_create();
		profile_add_region(before, cases[i].before)->status = STATUS_MEASURED;
		profile_add_region(after, cases[i].after)->status = STATUS_MEASURED;
		SCOPED(array_free) struct region_pair *pairs = pair_regions(before, after);
		if (arrlen(pairs) != (cases[i].same ? 1 : 2))
			fail_msg("%s and %s", cases[i].before, cases[i].after);
	}
}

TEST(repeated_runs_have_the_median_of_their_trapped_crossings)
{
	static const double crossings[] = { 900, 4, 2 };
	SCOPED(array_free) struct profile **runs = NULL;
	for (size_t i = 0; i < COUNT_OF(crossings); i++) {
		arrput(runs, profile_create());
		profile_add_region(runs[i], "f")->trapped_crossings = crossings[i];
	}
	profile_combine_runs(runs);
	assert_near(arrlast(runs)->regions->trapped_crossings, 4, 0);
	FOR_EACH(run, runs)
		profile_destroy(*run);
}

RUN_TESTS(cmocka_unit_test(p_values_agree_with_enumeration), cmocka_unit_test(intervals_use_the_tabled_critical_values),
	  cmocka_unit_test(the_runs_that_are_asked_for_are_just_enough),
	  cmocka_unit_test(a_gate_of_50_unchanged_regions_seldom_fails),
	  cmocka_unit_test(a_15_percent_shift_in_one_of_50_regions_is_caught),
	  cmocka_unit_test(regions_pair_across_what_a_rebuild_changes),
	  cmocka_unit_test(repeated_runs_have_the_median_of_their_trapped_crossings))
