// Puts groups on counters as Linux does: merge_sched_in and perf_rotate_context in kernel/events/core.c, and
// validate_group and perf_assign_events in arch/x86/events/core.c.
#pragma once

#include "context.h"

// The check at perf_event_open, which takes all counters to be free: it knows nothing of the watchdog.
bool scheduler_accepts(const struct simulated_group *group, const struct behaviour *newcomer);
void scheduler_take_off(struct context *context);
// Does nothing for a stopped thread.
void scheduler_put_on(struct context *context);
// If a group is waiting, the first of those that are not pinned goes to the back of the queue.
void scheduler_rotate(struct context *context);
// Those that are enabled and not pinned, on the first kind of core.
size_t scheduler_flexible_groups(const struct context *context);
