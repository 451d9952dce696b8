// The ring through which a thread hands over each call that ends, for --each, --timeline and `hot -r`.
#pragma once

#include "patch/state.h"

// Announces the calls that are there. The thread may be running.
void calls_drain(struct thread *thread);
// For a thread that waits with a full ring, or none: drains it, and gives it a larger one up to a limit.
bool calls_make_room(struct thread *thread);
