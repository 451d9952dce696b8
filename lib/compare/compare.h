// Two profiles side by side. A comparison borrows from both.
#pragma once

#include "compare/change.h"
#include "compare/growth.h"
#include "compare/pairing.h"

// Changes within this fraction count as none.
#define SAME_WITHIN 0.02

enum verdict { VERDICT_WORSE, VERDICT_BETTER, VERDICT_INCONCLUSIVE, VERDICT_SAME, VERDICT_NONE /* It is distorted. */ };
extern const char *const verdict_names[];

struct change_row {
	const char *event, *unit; // For a share, the top-down node.
	enum basis basis;
	struct change change;
	enum verdict verdict;
	double runs_needed; // A side, if it is inconclusive.
	unsigned marks;
	bool repeats_other; // A total that changed just as the cost per call did, since the calls are the same.
};

struct comparison {
	const struct profile *before, *after;
	struct region_pair *pairs; // array, ranked
	char **warnings;	   // array
	size_t family;		   // How many tests the intervals are corrected for.
	size_t group_family; // The same for groups, which are apart so that they do not blur the verdicts on regions.
};

// Fails if the two cannot be compared at all.
MUST_CHECK struct error *comparison_create(const struct profile *before, const struct profile *after,
					   struct comparison **out);
void comparison_destroy(struct comparison *comparison); // Accepts NULL.
DEFINE_SCOPED(comparison_destroy, struct comparison *)
// The event of the old profile that means the same as this one of the new, or -1.
ptrdiff_t comparison_old_event(const struct comparison *comparison, size_t event);
