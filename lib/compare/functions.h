// The functions of a region that was counted in both builds, side by side.
#pragma once

#include "compare/pairing.h"

// A function of a region in both builds, summed with its clones.
struct function_change {
	char *name;
	const struct code_function *before, *after; // One is NULL for a function that is new or has vanished.
	double counts[CODE_EVENT_COUNT][2];	    // Old and new.
};

struct function_change *pair_functions(const struct profile *before, const struct profile *after,
				       const struct region_pair *pair);
void function_changes_free(struct function_change *array);

struct growth {
	const struct function_change *function;
	double amount; // New less old.
};
// The functions in which the count changed, the largest change first. The caller frees the array.
struct growth *growth_of(const struct region_pair *pair, enum code_event work, bool per_call);
