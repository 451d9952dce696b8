// What a stop adds to each channel, as measured on intervals that hold none of the program's code. The meters of a run
// share it.
#pragma once

#include "arch/translate.h"
#include "counter/plan.h"

// How a channel is affected by a stop.
enum nature {
	NATURE_UNTOUCHED, // Times of groups, and software events.
	NATURE_CLOCK,
	NATURE_SWITCHES,
	NATURE_MIGRATIONS,
	NATURE_INSTRUCTIONS, // In user mode.
	NATURE_BRANCHES,     // The same.
	NATURE_USER,	     // Any other event that a trap causes.
	NATURE_KERNEL,	     // One that any stop causes.
};

struct empty_cost {
	uint64_t *samples; // SAMPLES for each channel
	uint64_t *medians; // By channel.
	uint64_t *counts;  // By channel: the samples that were taken while it was counting.
	uint64_t taken, intervals_since;
};

struct calibration {
	const struct counter_plan *plan;
	size_t channel_count;
	enum nature *natures;
	size_t *times;		 // By channel: that of its group's enabled time, which the running time follows; or 0.
	size_t work[WORK_COUNT]; // Channels, with translation; 0 for what the run lacks.
	struct empty_cost costs[2]; // By whether intervals are timed by the switch ring.
	uint64_t *deltas;	    // Scratch.
	bool reads_switches;	    // Some event is taken from the ring.
};

struct calibration *calibration_create(const struct counter_plan *plan);
void calibration_destroy(struct calibration *calibration);
bool calibration_wants_sample(const struct empty_cost *cost);
void calibration_add_sample(const struct calibration *calibration, struct empty_cost *cost, uint64_t duration,
			    const uint64_t *deltas);
// What is subtracted for a stop, in nanoseconds. NaN if there was none.
double calibration_stop_cost(const struct calibration *calibration);
