// The regions or groups that a limit is about.
#pragma once

#include "compare/pairing.h"

#define NO_SUCH_KEY "no group has that key"

struct target {
	const struct region_pair *region;
	struct region_pair group; // Its name is NULL if the limit is about the whole region.
	bool is_named;		  // The region is, and not merely matched.
	bool has_named_key;
};

// `text` is NULL for all regions, a name, a glob, or one of those and [KEY]. The caller frees the array. If it is
// empty, *reason says why.
struct target *targets_of(const char *text, const struct region_pair *pairs, const char **reason);
