// Gets a stopped thread out of the runtime and out of patches, running it on a little where it cannot just be moved.
#pragma once

#include "patch/state.h"

// As engine_ops has it.
bool leave_for_original(struct thread *thread, int signal);
// Before a resume: moves a thread out of code that has been replaced since it stopped.
void leave_stale_code(struct thread *thread);
