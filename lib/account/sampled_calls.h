// Where reading the CPU's counters is costly, they are read for every call only while the budget lasts, and then for a
// random share of each region's outermost calls. A call that was read stands for those that follow it unread.
#pragma once

#include "account/state.h"

// For an outermost call that is about to begin, `calls` after the latest that this was asked about. Returns whether it
// is read, and sets *alone to how many more need not ask.
bool sampled_calls_choose(struct account_thread *thread, struct call_samples *samples, uint64_t calls, uint64_t *alone);
void sampled_calls_begin(struct account_thread *thread, struct activation *activation);
// For one that was read. Adds its gaps to its `totals`, and returns their number.
uint64_t sampled_calls_end(struct account_thread *thread, const struct activation *activation, uint64_t *totals);
// `ended` is the number of the region's outermost calls, with this one.
void sampled_calls_add(const struct account_settings *settings, struct call_samples *samples, const uint64_t *totals,
		       uint64_t ended);
// After a crossing that has read the counters or begun such a call: whether the next must read them too.
bool sampled_calls_go_on(const struct account_thread *thread);
