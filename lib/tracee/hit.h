// From a probe that a thread has reached, by a trap or in an engine's code, to the crossing that the account gets.
#pragma once

#include "tracee/site_states.h"
#include "tracee/thread.h"

struct hit {
	const struct site *site;	       // Or NULL.
	const struct insn *insn;	       // NULL if it was recorded.
	const struct recorded_state *recorded; // NULL if the thread is stopped at it.
	uint64_t address;
	struct position position;
	uint64_t sp, frame, return_address; // The last two are 0 if they are not known.
	enum arrival arrival;
	bool is_catch, jump_taken, has_trapped;
};

// The frame at a site whose rule needs only sp or fp, or 0. Accepts NULL.
static inline uint64_t hit_frame(const struct site *site, uint64_t sp, uint64_t fp)
{
	if (!site || !site->frame.known)
		return 0;
	return (site->frame.reg == arch.dwarf_sp ? sp : fp) + (uint64_t)(int64_t)site->frame.offset;
}

void thread_cross(struct thread *thread, const struct hit *hit);
