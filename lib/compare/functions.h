// The functions of a region that was counted in both builds, side by side.
#pragma once

#include "compare/pairing.h"

// The calls between two of a region's function_changes, old and new.
struct call_change {
	size_t function; // The index of the other end.
	double calls[2], inclusive[2];
};

// A function of a region in both builds, summed with its clones.
struct function_change {
	char *name;
	const struct code_function *before, *after; // One is NULL for a function that is new or has vanished.
	double counts[CODE_EVENT_COUNT][2];	    // Old and new.
	double calls[2], inclusive[2];		    // NaN unless both sides have a call graph.
	struct call_change *callers, *callees;	    // arrays
	char *file;				    // What a rebuild leaves of its file's name.
	bool is_sum; // Of unrelated functions, which could not be paired. It has no inclusive cost.
};

struct function_change *pair_functions(const struct profile *before, const struct profile *after,
				       const struct region_pair *pair);
void function_changes_free(struct function_change *array);
