// Whether the two sides of a region did the same amount of work, so that a figure can be set beside the other.
#pragma once

#include "compare/basis.h"
#include "compare/pairing.h"

// A benchmark framework chose how much to run by the clock, and nothing divides that out.
bool pair_follows_clock(const struct profile *after, const struct region_pair *pair, enum basis basis);
#define SET_UP_ON_ONE_SIDE "only one side's figures include the set-up; let the benchmark run for longer"
bool pair_differs_in_set_up(const struct region_pair *pair); // It has both sides.
// The basis on which equal code costs the same on both sides: the total, or else per unit or per call.
enum basis pair_fair_basis(const struct region_pair *pair);
// If `basis` mixes up the cost of the work with its amount: how the amounts differ, and what would compare them.
// Otherwise NULL. The caller frees it.
char *pair_uneven_work(const struct profile *after, const struct region_pair *pair, enum basis basis);
char *clock_advice(const struct profile *after); // For pair_follows_clock. The caller frees it.
