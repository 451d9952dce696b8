// A thread from its beginning to its end.
#pragma once

#include "tracee/thread.h"

// `process` is NULL for a new one.
struct thread *thread_begin(struct task *task, struct address_space *space, struct process *process);
// Frees the thread, and its space and process with their last thread. The task is left alone.
void thread_end(struct thread *thread);
void thread_resume(struct thread *thread, int signal);
