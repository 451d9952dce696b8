// Chooses the slowest calls of a region on one thread. Once a thread has as many as are wanted, no thread of the run
// keeps a faster call than the fastest of those.
#pragma once

#include "account/sums.h"

// The place for a call of this time, or NULL if it is not among the slowest.
struct kept_call *slowest_make_room(struct account_thread *thread, struct region_sums *sums, uint64_t time);
// Once it is filled in.
void slowest_commit(struct account_thread *thread, struct region_sums *sums, struct kept_call *kept, uint64_t time);
// `least` is the time that a call must now take.
void slowest_raise_bar(const struct account_settings *settings, uint32_t region, uint64_t least);
