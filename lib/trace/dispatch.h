// Syscall user dispatch, by which a thread has its system calls from most addresses turned into SIGSYS. A tracer can
// see and change the setting since Linux 6.4.
#pragma once

#include "trace/task_state.h"

// The kernel's struct ptrace_sud_config.
struct dispatch {
	uint64_t mode, selector, offset, length;
};

bool dispatch_is_on(const struct task *task);
// Turns it off, and returns what dispatch_restore needs.
struct dispatch dispatch_suspend(const struct task *task);
void dispatch_restore(const struct task *task, struct dispatch former);
