// From the rounds that a benchmark framework ran, the cost of one iteration of each benchmark.
#pragma once

#include "account/account.h"
#include "measure/harness.h"
#include "profile/profile.h"

// Of one run. It begins with only the first two members set.
struct rounds {
	const struct harness *harness;
	size_t event_count;
	struct round *all; // array
};

// Takes a call of one of the regions of struct round_probes.
void rounds_add(struct rounds *rounds, const char *region, const struct ended_call *call);
// Replaces the profile's regions by one for each benchmark, whose one call and one unit are an iteration.
void rounds_to_regions(struct rounds *rounds, struct profile *profile);
void rounds_release(struct rounds *rounds);
