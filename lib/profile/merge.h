// The sum of several profiles, such as those of the ranks of a job.
#pragma once

#include "profile/profile.h"

// Adds the calls of `from` to those of `into`, as if one run had made them all.
void profile_merge(struct profile *into, const struct profile *from);
// Before it is merged: gives it a name, by which the sum tells where each region was slowest.
void profile_name_rank(struct profile *profile, const char *name);
