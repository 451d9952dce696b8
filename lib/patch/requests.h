// What perforate does when the runtime stops to ask for something, or faults.
#pragma once

#include "patch/state.h"

// For a thread at the runtime's request trap. It goes on in the runtime, or else at its stub with no block.
void request_serve(struct thread *thread);
// For a thread in the runtime whose instruction has faulted. False if it cannot be taken out.
bool request_survive_fault(struct thread *thread);
