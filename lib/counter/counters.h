// The groups of a plan, open on one thread.
#pragma once

#include "counter/plan.h"

// Turns what a mem: event names into an address and a length in the thread's process. False if it is not there.
struct watch_locator {
	bool (*locate)(void *context, const struct event *event, struct perf_event_attr *attr);
	void *context;
};

struct counters;
// With `pass` above 0, only that one of the core groups is opened. Sets missing[i] for each event that is not counted
// on this thread, and *errnum to the reason if one failed to open.
struct counters *counters_open(const struct counter_plan *plan, size_t pass, pid_t tid, struct watch_locator locator,
			       bool *missing, int *errnum);
void counters_close(struct counters *counters);
// Overwrites those of the plan's values that it has.
void counters_read(const struct counters *counters, uint64_t *values);
// One group that is open already, or none for NULL. Takes over the array, which has a descriptor for each member.
struct counters *counters_from(const struct counter_group *group, int *fds);
