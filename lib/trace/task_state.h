// The record of one traced thread.
#pragma once

#include "arch/arch.h"
#include "base/address_map.h"

#include <sys/types.h>

struct space {
	int memory;	  // /proc/PID/mem, opened on first use
	bool is_borrowed; // Descriptors are scarce, so it is closed after each use.
	size_t tasks;
	unsigned holds;
	struct held_page **held; // array: while writes are held
	struct address_map held_by_address;
	uint64_t random_bytes; // Their address, once it is known.
};

struct task {
	struct tracer *tracer;
	pid_t tid, pid;
	struct space *space;
	void *data;  // For the tracer's user.
	char *sleep; // The system call that it was last seen in, where the kernel forgets that. Or NULL.

	// Private to lib/trace.
	struct regs regs, regs_as_read;
	bool regs_loaded, regs_changed;
	bool started;	     // Its first stop has been seen.
	bool inside_syscall; // The stop is an event in the middle of one.
	bool gone, is_interrupted;
	bool keeps_sleep; // Through its next resumption.
	bool is_watched;  // Its system calls stop only so that they are remembered.
	pid_t last_child;
};
