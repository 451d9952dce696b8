// Several runs of one program, as one profile.
#pragma once

#include "profile/profile.h"

// Turns the last of an array of runs, which all have the same events, into the medians of all.
void profile_combine_runs(struct profile *const *runs);
// Moves the figures of the array `events` out of another run of the same plan.
void profile_add_pass(struct profile *into, struct profile *from, const size_t *events);
