// How one figure changed between two sets of runs.
#pragma once

#include "compare/ranks.h"
#include "profile/profile.h"

enum basis { BASIS_CALLS, BASIS_TOTAL, BASIS_PER_CALL, BASIS_SHARE };

struct change {
	double before, after;	    // Medians.
	double estimate, low, high; // Fractions of `before`; for a share, differences. The bounds may be NaN.
	double p;		    // NaN without a test.
	bool at_face_value;	    // A count of work, with too few runs to tell its noise.
};

// One value for each run that has it. `event` does not matter for calls. The caller frees the array.
double *run_values_of(const struct region_result *region, size_t event, enum basis basis);
// Neither array is empty. Counts of work get an interval from any number of runs.
struct change change_between(struct rank_tables *tables, const double *before, const double *after, bool is_work,
			     size_t family);
bool figure_is_work(const struct profile *profile, const struct region_result *region, size_t event);
