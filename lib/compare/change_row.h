// One figure of a region on both sides, with its verdict.
#pragma once

#include "compare/change.h"

// Changes within this fraction count as none.
#define SAME_WITHIN 0.02

// A change below this fraction would be shown as 0.000%.
#define NEGLIGIBLE_CHANGE 5e-6

// There is none for a figure that is distorted, or for a region that is no longer called.
enum verdict { VERDICT_WORSE, VERDICT_BETTER, VERDICT_INCONCLUSIVE, VERDICT_SAME, VERDICT_NONE };
extern const char *const verdict_names[];

struct change_row {
	const char *event, *unit; // For a share, the top-down node.
	enum basis basis;
	struct change change;
	enum verdict verdict;
	double runs_needed; // A side, if it is inconclusive.
	unsigned marks;
	bool repeats_other;   // A total that changed just as the cost per call did, since the calls are the same.
	bool is_recursive;    // A cost per call whose calls include recursive ones, unlike those of a mean.
	bool is_of_iteration; // Of a benchmark.
};
