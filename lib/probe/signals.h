// Delivers the program's signals, and follows what they and its system calls do to the shadows in tracee/actions.h.
#pragma once

#include "tracee/thread.h"

void signals_note_syscall(struct thread *thread);
void signals_deliver(struct thread *thread, int signal);
void signals_handler_entered(struct thread *thread);
void signals_syscall_stop(struct thread *thread);
