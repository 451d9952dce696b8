// The loop of the programs that time themselves. A run lasts a set time, however much the probes slow it down.
#pragma once

#include <time.h>

struct timing {
	long calls; // All that were made, for checking against the profile.
	double nanoseconds_each;
};

static inline long now(void)
{
	struct timespec time;
	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000 + time.tv_nsec;
}

// `round` makes `calls_each` probed calls. The first batch warms up, and is counted but not timed.
static inline struct timing repeat_for(long milliseconds, void (*round)(void), long calls_each)
{
	enum { BATCH = 500 };
	for (int i = 0; i < BATCH; i++)
		round();
	long start = now(), elapsed = 0, rounds = 0;
	do {
		for (int i = 0; i < BATCH; i++)
			round();
		rounds += BATCH;
		elapsed = now() - start;
	} while (elapsed < milliseconds * 1000000);
	struct timing timing = { (rounds + BATCH) * calls_each, (double)elapsed / (double)(rounds * calls_each) };
	return timing;
}
