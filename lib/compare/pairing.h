// Which region of the old profile is which of the new.
#pragma once

#include "profile/profile.h"

struct change_row;
struct function_change;

struct region_pair {
	const char *name;
	const struct region_result *before, *after; // One is NULL for a region that is new or has vanished.
	struct change_row *rows;		    // array, ranked
	struct function_change *functions;	    // array, if both sides were counted in software
	struct region_pair *groups;		    // array, ranked. Each is named by its key.
	bool follows_clock; // Its functions ran more or less often by chance, so their changes say nothing.
};

// Whether both sides have the same --by, or the same --per.
bool pair_has_same_keys(const struct region_pair *pair);
bool pair_has_same_units(const struct region_pair *pair);
bool pair_is_simulated(const struct region_pair *pair); // On both sides.
// By key, in the order of pair_regions. Either side of `pair` may be NULL. The caller frees the array.
struct region_pair *pair_groups(const struct region_pair *pair);

// In the order of the new profile, and then those that have vanished. The caller frees the array.
struct region_pair *pair_regions(const struct profile *before, const struct profile *after);
// What a rebuild leaves of a name, and of a library's path. The caller frees them.
char *name_stem(const char *name);
char *library_stem(const char *path);
