// What the account needs of a stopped thread where calls have details: its registers, its memory and its callers.
#pragma once

#include "tracee/thread.h"

// What an engine has kept of a crossing. It has the registers that the site's values need, and they read no memory.
struct recorded_state {
	const struct regs *regs;
	uint64_t return_address;
};

// For the next crossing. `site` may be NULL, and `recorded` is for a thread that has gone on since.
void site_state_set(struct thread *thread, const struct site *site, uint64_t address,
		    const struct recorded_state *recorded);
// For the calls that end with the thread.
void site_state_set_last(struct thread *thread);
struct call_site site_state_find_call_site(struct address_space *space, uint64_t address, unsigned frames);
