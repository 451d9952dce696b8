// The groups of a region, as those of several runs or profiles come together.
#pragma once

#include "profile/profile.h"

// As region_lookup_create, by key.
struct region_lookup *group_lookup_create(const struct region_result *region);
// Whether some keys were summed, so that a key without a group may still have had calls.
bool region_has_other_keys(const struct region_result *region);
void region_drop_groups(struct region_result *region);

// `sources` is as for costs_add. The costliest keys stay, and the rest are summed.
void groups_merge(struct region_result *into, const struct region_result *from, const ptrdiff_t *sources);
// Gives every region of the array the same keys in the same order. Some of the groups then have no calls.
void groups_align(struct region_result **regions);
