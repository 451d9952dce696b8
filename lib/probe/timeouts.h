// Some system calls, such as epoll_wait, fail after any stop and keep no record of the time that is left. One that is
// restarted gets a deadline, and is watched until it ends, so that only its first restart can lengthen it.
#pragma once

#include "trace/tracer.h"
#include "tracee/thread.h"

// At a stop that the thread would not have had alone: restarts the call that it broke, or lets that time out.
void timeout_restart_syscall(struct thread *thread);
// At every stop.
void timeout_note_stop(struct thread *thread, enum stop_kind kind);
// A signal that is not ignored ends the call.
void timeout_end_by_signal(struct thread *thread);
// The thread may be running.
void timeout_tick(struct thread *thread, uint64_t now);
