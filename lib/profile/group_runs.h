// The groups of several runs of one program.
#pragma once

#include "profile/profile.h"

// `runs` is an array of a region in each run, NULL where a run lacks it, with `into` as its last. That has its own
// medians and lists of runs already, and the groups are aligned. `outermost` is an array of each run's.
void groups_combine_runs(struct region_result *into, struct region_result *const *runs, const double *outermost);
