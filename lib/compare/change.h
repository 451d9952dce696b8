// How one figure changed between two sets of runs.
#pragma once

#include "compare/basis.h"
#include "compare/ranks.h"
#include "profile/profile.h"

struct change {
	double before, after;	    // Medians.
	double estimate, low, high; // Fractions of `before`; for a share, differences. The bounds may be NaN.
	double p;		    // NaN without a test.
	bool at_face_value;	    // A count of work, with too few runs to tell its noise.
	double tolerance;	    // If so, by how much each bound was widened, in the unit of the bounds; or 0.
};

// A CPU's count of instructions or branches gains one at each interrupt and page fault, and Zen counts some twice
// around a locked instruction. So at face value it may be off by this fraction and this many more.
#define HARDWARE_TOLERANCE 0.002
#define HARDWARE_TOLERANCE_FLOOR 3

// The cost of an iteration comes from two rounds, whose set-up may differ a little. It has the same fraction, and this
// much more.
#define ITERATION_TOLERANCE_FLOOR 0.01

// How far one run can be trusted.
struct repeatability {
	bool is_work;	  // One run tells the figure,
	double tolerance; // to within this much, in the figure's unit.
};

// One event of one region.
struct figure_place {
	const struct profile *profile;
	const struct region_result *region;
	size_t event;
};
// Against a budget, both are the same.
struct repeatability repeatability_of(struct figure_place before, struct figure_place after, enum basis basis);

// One value for each run that has it. `event` does not matter for calls. The caller frees the array.
double *run_values_of(const struct region_result *region, size_t event, enum basis basis);
// Makes the estimate the change between the two medians that are shown beside it, and has the interval hold it.
void change_set_estimate(struct change *change, double estimate);
// Neither array is empty. Counts of work get an interval from any number of runs.
struct change change_between(struct rank_tables *tables, const double *before, const double *after,
			     struct repeatability repeatability, size_t family);
