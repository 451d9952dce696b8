// A trap that is taken while SIGTRAP is blocked or ignored unblocks it and resets its handler, before the tracer hears
// of it. So perforate keeps a shadow of the mask and the action, and puts them back.
#pragma once

#include "tracee/thread.h"

void signals_read_state(struct thread *thread, bool is_running);
// Undoes what a trap did to a blocked or ignored SIGTRAP.
void signals_repair(struct thread *thread);
void signals_note_syscall(struct thread *thread);
void signals_deliver(struct thread *thread, int signal);
void signals_handler_entered(struct thread *thread);
void signals_syscall_stop(struct thread *thread);
