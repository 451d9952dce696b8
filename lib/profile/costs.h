// Sums of what a region and a group both have: calls, figures, units and the time off the CPU.
#pragma once

#include "profile/profile.h"

double sum_of_known(double a, double b); // NaN only if both are.
// Adds the marks and the histogram of another run to a figure that has its medians.
void figure_pool(struct figure *into, const struct figure *from);
// `sources` gives, for each event of `into`, its index in `from` or -1. It is NULL if both have the same events.
void costs_add(struct region_result *into, const struct region_result *from, const ptrdiff_t *sources);
