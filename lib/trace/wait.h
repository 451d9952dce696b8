// The tracer's state, its queue of wait statuses, and its requests. Private to lib/trace.
#pragma once

#include "base/containers.h"
#include "trace/task_state.h"

#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SYSCALL_STOP_SIGNAL = SIGTRAP | 0x80 };

enum {
	COMMON_OPTIONS = PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC |
			 PTRACE_O_TRACEEXIT | PTRACE_O_TRACESYSGOOD
};

struct wait_result {
	pid_t tid;
	int status;
	uint64_t time;
};

struct polling {
	unsigned to_skip, backoff;
};

struct tracer {
	pid_t root;
	uint64_t options;
	bool watches_syscalls;
	struct {
		pid_t key;
		struct task *value;
	} * tasks;		   // map
	struct wait_result *queue; // array
	size_t queue_start;
	unsigned cpus; // That perforate may use; 0 until it is known.
	struct polling polling, injection_polling;
	struct wait_result *parked; // array: first stops that came before the parent's event
};

// The system call, which unlike the C library's wrapper has one convention for all requests.
static inline long request(int what, pid_t tid, uint64_t address, uint64_t data)
{
	return syscall(SYS_ptrace, (long)what, (long)tid, address, data);
}

unsigned count_cpus(struct tracer *tracer);
bool wait_any(int flags, struct wait_result *out);
// Sleeps, but may poll first.
bool wait_for_next(struct tracer *tracer, struct wait_result *out);

static inline int event_of(int status)
{
	return status >> 16;
}

// Waits for the next stop of one task, and queues those of others. False if it ends instead, which is queued too.
bool tracer_wait_for(struct task *task, int *status);
// The same for a stop of an injected system call, which is due at once.
bool tracer_wait_for_injected(struct task *task, int *status);
