// From the records that probes have made to the crossings that the account gets.
#pragma once

#include "count/state.h"

// For the other threads of a thread's address space, and their crossings before `ticks`.
struct other_threads {
	bool (*lag)(const struct thread *thread, uint64_t ticks); // Whether there may be any.
	void (*drain)(struct thread *thread, uint64_t ticks);
};

// Replays the thread's present buffer as replay_to_probe does, and accounts for its crossings. One that is later than
// `ticks` ends that, and is kept as the thread's `probe`.
void crossings_replay(struct thread *thread, uint64_t ticks, const struct record *pause,
		      const struct other_threads *others);
