// The perf events that a thread reads for itself, from their pages or by asking at a stop.
#pragma once

#include "patch/state.h"

// For a thread that has a block. Returns NULL, or why some could not be had, which lasts as long as the run.
const char *counters_map(struct thread *thread);
// Gives up perforate's view of them. The pages stay in the program until counters_unmap.
void counters_release(struct patch_thread *state);
void counters_unmap(struct thread *thread, struct block_place *place);
// In place of that, where the program is gone or cannot be asked.
void counters_forget(struct block_place *place);

// For a thread that has yet to cross a site. It asks for them again when it does.
void counters_close_unused(struct thread *thread);

// The CPU's counters of a stopped thread, as it would read them itself. *times must be the latest that it has.
void counters_as_of_stop(const struct thread *thread, struct core_reading *reading, struct core_times *times);
void counters_serve_reading(struct thread *thread, bool is_last);
// By counter, what its stops have added to such readings.
void counters_tell_stops(const struct thread *thread, uint64_t *counts);
