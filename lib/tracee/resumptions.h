// A signal shows the program the original address of a thread. If that is a site which the thread has crossed already,
// the handler returns to a probe that must not count again.
#pragma once

#include "tracee/thread.h"

// Before the program or anyone else sees the thread's registers: puts it where it would be without probes.
// `signal` is about to be delivered, or 0.
void thread_return_to_original(struct thread *thread, int signal);
// Whether the thread has crossed the site at `address` already. `sp` is relative to `stack`.
bool resumptions_take(struct thread *thread, uint64_t stack, uint64_t sp, uint64_t address);
// Whether any is yet to come on that stack, which is not a thread's own.
bool resumptions_await(const struct address_space *space, uint64_t stack);
void resumptions_forget(struct thread *thread);
