// Two profiles side by side. A comparison borrows from both.
#pragma once

#include "compare/change_row.h"
#include "compare/growth.h"
#include "compare/pairing.h"
#include "compare/sampled.h"

struct comparison {
	const struct profile *before, *after;
	struct region_pair *pairs;   // array, ranked
	struct region_pair *sampled; // array, ranked: the functions of samples, which have only names and rows
	char **warnings;	     // array
	size_t family;		     // How many tests the intervals are corrected for.
	size_t group_family; // The same for groups, which are apart so that they do not blur the verdicts on regions.
};

// Fails if the two cannot be compared at all.
MUST_CHECK struct error *comparison_create(const struct profile *before, const struct profile *after,
					   struct comparison **out);
void comparison_destroy(struct comparison *comparison); // Accepts NULL.
DEFINE_SCOPED(comparison_destroy, struct comparison *)
// The event of the old profile that means the same as this one of the new, or -1.
ptrdiff_t comparison_old_event(const struct comparison *comparison, size_t event);
