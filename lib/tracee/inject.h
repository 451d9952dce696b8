// The one way to make a stopped thread run a system call of perforate's.
#pragma once

#include "tracee/thread.h"

// False if a seccomp filter might kill the thread for it.
bool thread_may_inject(struct thread *thread);
// For the rest of this stop, its filter is risked, because the thread would otherwise die for certain.
void thread_insist_on_injection(struct thread *thread);
// A negated errno on failure, and -EPERM where thread_may_inject is false.
int64_t thread_syscall(struct thread *thread, long number, const uint64_t arguments[6]);
