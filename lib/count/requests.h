// Gives threads the translations and the room in their traces that they ask for. Where a CPU is to spare perforate
// polls for their requests, and they need no stop. Otherwise they trap.
#pragma once

#include "count/state.h"
#include "trace/tracer.h"

// For a stop that is only a request. The thread is resumed, and its trace is replayed later.
bool requests_absorb(struct thread *thread, const struct stop *stop);
// As engine_ops has it.
bool requests_attend(struct tracee *tracee, struct tracer *tracer);
