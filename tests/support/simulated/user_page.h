// What a thread sees of its own events: their pages, as perf_event_update_userpage keeps them, and the counters.
#pragma once

#include "context.h"

// The descriptor of a new page, or a negated errno.
int user_page_create(struct simulated_event *event);
void user_page_destroy(struct simulated_event *event);
void user_page_update(const struct simulated_group *group);
// Brings up to date the time since that update, which a thread works out from the CPU's clock.
void user_page_tell_time(const struct simulated_group *group);

void user_page_start_counter(struct simulated_event *event, unsigned counter);
// Of an active event: what rdpmc takes, and what it gives.
uint32_t user_page_selector(const struct simulated_event *event);
uint64_t user_page_counter_value(const struct simulated_event *event);

// Counts and times are kept with fractions, as a turn may end between two page faults.
static inline uint64_t rounded(double value)
{
	return (uint64_t)(value + 0.5);
}
