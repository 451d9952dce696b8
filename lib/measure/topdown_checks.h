// The part of the self-test that runs top-down analysis on loops whose bottlenecks are known.
#pragma once

#include "measure/check.h"

// Adds to an array.
void check_topdown(struct check **checks);
// Adds the check of one loop's breakdown. `shares` are NaN for the nodes that the model or the level lacks.
void check_breakdown(struct check **checks, const char *subject, enum workload_kind kind, int level,
		     const double shares[NODE_COUNT]);
