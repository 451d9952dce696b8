// The crossings of a thread whose events are counted in software, and so change between any two. These are what
// account_cross comes to where the thread is on the stack of its latest crossing, has not stopped since, and arrives
// plainly. `channels` are those of its reading.
#pragma once

#include "account/threads.h"

// At a site whose one action is plain.
struct counted_entry {
	const struct action *action;
	uint64_t frame, return_address;
	bool shared_thread;
};

// The first two are false, and have done nothing, if the third must do it.
bool counted_enter(struct account_thread *thread, const uint64_t *channels, const struct counted_entry *entry);
// At a site whose one action is a return.
bool counted_return(struct account_thread *thread, const uint64_t *channels, uint64_t frame);
void counted_cross(struct account_thread *thread, const struct crossing *crossing);
