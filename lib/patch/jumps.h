// Writes the jumps of patches into the program and takes them out again, while its other threads may be running.
// A thread that is halted among the replaced instructions is moved when it is next resumed.
#pragma once

#include "patch/state.h"

// For an array of suspended patches. One stays so if a signal handler may return among its instructions.
void jumps_write(struct thread *thread, struct patch **patches);
// For an array of patches, of which it suspends those that are live.
void jumps_remove(struct thread *thread, struct patch **patches);
void patch_suspend(struct thread *thread, struct patch *patch);
// Its probes go back to traps, and get jumps anew with the next batch. Accepts NULL.
void patch_discard(struct thread *thread, struct patch *patch);
