// In which functions a region's counts changed, and through which calls.
#pragma once

#include "compare/basis.h"
#include "compare/functions.h"

struct growth {
	const struct function_change *function;
	double counts[2]; // Old and new.
	double moved;	  // What it took over from other functions, or gave up to them, by inlining and the like.
	double amount;	  // New less old, less what moved.
};
// The functions in which the count changed, in total, per call or per unit; the largest amount first. The caller frees
// the array.
struct growth *growth_of(const struct region_pair *pair, enum code_event work, enum basis basis);

// Up to `most` callers, the nearest first. Each is the one whose calls of the one before grew the most. The caller
// frees the array.
const struct function_change **growth_path(const struct region_pair *pair, const struct function_change *function,
					   enum basis basis, size_t most);
