// The trees of several profiles as one: a part of profile_merge, profile_combine_runs and profile_add_pass.
#pragma once

#include "profile/profile.h"

// `sources` gives, for each event of `into`, its index in `from` or -1.
void tree_merge(struct profile *into, const struct profile *from, const ptrdiff_t *sources);
void tree_combine_runs(struct profile *const *runs);
void tree_add_pass(struct profile *into, const struct profile *from, const size_t *events);
