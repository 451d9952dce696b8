// Keeps the actions of PROBE_SIGNALS, and whether they are blocked, as the program believes them to be.
#pragma once

#include "tracee/thread.h"

// At a program's start, or on attaching if `is_running`. It reads the thread's mask too.
void actions_read(struct thread *thread, bool is_running);
// For an rt_sigaction that is about to run, with any signal.
void actions_note_change(struct thread *thread, int signal, uint64_t address);
void actions_inherit(struct thread *child, const struct thread *parent, bool keeps_handlers);
bool actions_restore(struct thread *thread, int signal);
// These undo what the kernel has done to deliver a signal that a probe raised.
void actions_repair_after_trap(struct thread *thread);
void actions_repair_after_fault(struct thread *thread, int signal);
