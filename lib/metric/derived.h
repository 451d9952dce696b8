// Numbers that are computed from a region's totals. Each is NaN where a total is missing.
#pragma once

#include "metric/topdown.h"
#include "profile/profile.h"

struct derived {
	const char *key, *title; // Borrowed from the profile, or constant.
	double value;
	unsigned marks; // Of the totals that it comes from.
	bool is_share;	// A fraction, to be shown in percent.
	bool is_users;	// From --metric.
	bool is_exact;	// It comes only from counts of work that repeat exactly, so one run tells it.
};

// The standard ratios whose events the profile has, and then its metrics. The caller frees the array.
struct derived *derived_of(const struct profile *profile, const struct region_result *region);

// The same in one of the runs, or over all of them if `run` is -1.
struct derived *derived_in_run(const struct profile *profile, const struct region_result *region, ptrdiff_t run);

// The time for which the thread was not running, in nanoseconds.
struct time_off_cpu {
	double total;
	struct off_cpu parts; // They add up to the total, where they are known.
};
struct time_off_cpu region_off_cpu(const struct profile *profile, const struct region_result *region);
// Of one call. `totals` is by event.
struct time_off_cpu call_off_cpu(const struct profile *profile, const double *totals, struct off_cpu parts);

// What one unit of --per cost. Calls without units add to the cost but not to the units, so they make it an estimate.
double cost_per_unit(const struct region_result *region, size_t event);
unsigned marks_per_unit(const struct region_result *region, size_t event);

struct breakdown {
	double shares[NODE_COUNT];
	enum topdown_node bottleneck;
	unsigned marks;
	bool is_simulated;
	bool too_short;	    // The probes disturb calls of this length too much for the shares to be trusted.
	const char *advice; // For the bottleneck, or NULL.
	// If it is unavailable, why, and what to do. It then has no shares and no bottleneck. Otherwise NULL.
	const char *flaw, *remedy;
};
// `run` is an index into the totals of each run, or -1 for the medians. False if there is no breakdown.
bool breakdown_of(const struct profile *profile, const struct region_result *region, ptrdiff_t run,
		  struct breakdown *out);
// That of the medians or, after --simulate, the four shares of sim-cycles.
bool any_breakdown_of(const struct profile *profile, const struct region_result *region, struct breakdown *out);
// "unavailable, as ...", or NULL if it is not. The caller frees it.
char *breakdown_absence(const struct breakdown *breakdown);
