// A probe that traps stops its thread. What that adds to a region's time, cycles and misses can be subtracted only
// roughly, so a region that trapped cannot be compared with one that did not.
#pragma once

#include "compare/pairing.h"

enum trapped_side { TRAPPED_ALIKE, TRAPPED_OLD, TRAPPED_NEW };

// The side whose probes trapped in this region while the other's hardly did. The pair has both regions.
enum trapped_side trapped_side_of(const struct profile *before, const struct profile *after,
				  const struct region_pair *pair);
// The same in words, for a side that is not TRAPPED_ALIKE.
const char *trapped_side_describe(enum trapped_side side);
