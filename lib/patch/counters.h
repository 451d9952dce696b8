// The perf events that a thread reads for itself. It must open them and map their pages itself, so perforate injects
// that.
#pragma once

#include "patch/state.h"

// For a thread that has a block. False if some could not be had.
bool counters_map(struct thread *thread);
// Gives up perforate's view of them. The pages stay in the program until counters_unmap.
void counters_release(struct patch_thread *state);
void counters_unmap(struct thread *thread, struct block_place *place);

// For a thread that has yet to cross a site. It asks for them again when it does.
void counters_close_unused(struct thread *thread);
