// Letting a running process go, as it was.
#pragma once

#include "trace/tracer.h"
#include "tracee/thread.h"

// `stopped` is a thread whose stop is being handled, or NULL. It will be the last to go.
void space_release(struct address_space *space, struct thread *stopped);
// The same for a process that cannot be measured, which marks all figures.
void space_abandon(struct address_space *space, struct thread *stopped, const char *problem);
// The part of space_release that takes the probes out.
void space_restore_code(struct address_space *space);
// At an interrupt or a group-stop: lets the thread go, or sends it on to a stop where that is safe.
void thread_release(struct thread *thread);
// As prober_release and prober_hurry.
void release_all(struct tracee *tracee, struct tracer *tracer);
void release_hurry(struct tracee *tracee, struct tracer *tracer);
