// A thread's ring, in shared memory. After it come the pages of the counters that stubs read.
#pragma once

#include "patch/state.h"

bool ring_ensure(struct thread *thread);
void ring_grow(struct thread *thread, size_t size);

void ring_release(struct thread *thread);
void rings_unmap(struct thread *thread);
