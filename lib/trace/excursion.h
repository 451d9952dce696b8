// Runs a stopped thread a little further with its signals held back, and then puts it back at the stop where it was, so
// that the signal of that stop can still be delivered.
#pragma once

#include "trace/task.h"

// The kernel resets the action of one of these that is blocked when an instruction raises it.
#define SYNCHRONOUS_SIGNALS                                                                                            \
	(signal_bit(SIGTRAP) | signal_bit(SIGSEGV) | signal_bit(SIGBUS) | signal_bit(SIGILL) | signal_bit(SIGFPE) |    \
	 signal_bit(SIGSYS))

struct excursion {
	struct task *task;
	int code; // The si_code of its latest trap or fault.

	// Private.
	uint64_t mask, postponed;
	siginfo_t info;
	bool was_interrupted;
};

void excursion_begin(struct excursion *excursion, struct task *task);
// Until an instruction raises a signal, which is returned and not delivered. 0 if the thread was killed.
int excursion_run(struct excursion *excursion, enum resume how);
// `has_injected`: a system call has been injected since the last run.
void excursion_end(struct excursion *excursion, bool has_injected);
