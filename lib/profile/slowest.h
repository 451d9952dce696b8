// The slowest calls of several runs or profiles, as one list.
#pragma once

#include "profile/profile.h"

// Says of each slow call where it is from, before what it says already.
void profile_name_slow_calls(struct profile *profile, const char *origin);
// Copies those of `from` that are among the slowest of both. `sources` is as for costs_add.
void slowest_merge(struct region_result *into, const struct region_result *from, const ptrdiff_t *sources);
