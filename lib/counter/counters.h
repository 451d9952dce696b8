// The groups of a plan, open on one thread.
#pragma once

#include "counter/plan.h"

// Turns what a mem: event names into an address and a length in the thread's process. False if it is not there.
struct watch_locator {
	bool (*locate)(void *context, const struct event *event, struct perf_event_attr *attr);
	void *context;
};

struct counted_thread {
	pid_t tid;
	size_t pass, number; // As counter_plan_pass takes them.
	struct watch_locator locator;
};

struct counters;
// Sets missing[i] for each event that is not counted on this thread, and *errnum to the reason if one failed to open.
struct counters *counters_open(const struct counter_plan *plan, struct counted_thread thread, bool *missing,
			       int *errnum);
void counters_close(struct counters *counters); // Accepts NULL.
DEFINE_SCOPED(counters_close, struct counters *)
// Overwrites those of the plan's values that it has.
void counters_read(const struct counters *counters, uint64_t *values);

// For threads that read counters themselves.
struct counters *counters_none(void);
struct core_opening {
	const struct counter_group *group;
	size_t kind; // Of core. Nothing is opened if the group does not run there.
	pid_t tid;
	bool is_for_user_reads, is_pinned;
};
// Returns 0, or the errno for which the group is not whole.
int counters_add_core(struct counters *counters, const struct counter_plan *plan, struct core_opening core);
struct open_counter {
	size_t event, kind;
	int fd; // Borrowed.
};
struct open_counter *counters_list(const struct counters *counters); // An array.
