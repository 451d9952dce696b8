// Counts of an event that may have taken turns on the counters. They are scaled once, from the sums of their times.
#pragma once

#include "account/crossing.h"

#include <math.h>

struct scaled_sum {
	uint64_t count, enabled, running;
};

static inline struct scaled_sum sum_of(const uint64_t *channels, struct event_channels event)
{
	if (!event.running || event.unscaled)
		return (struct scaled_sum){ .count = channels[event.count] };
	return (struct scaled_sum){ channels[event.count], channels[event.enabled], channels[event.running] };
}

static inline double estimate(struct scaled_sum sum)
{
	if (sum.running >= sum.enabled)
		return (double)sum.count;
	return sum.running ? rint((double)sum.count * (double)sum.enabled / (double)sum.running) : NAN;
}
