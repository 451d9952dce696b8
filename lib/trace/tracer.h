// Follows a program with all its threads and children, and turns wait statuses into stops.
#pragma once

#include "binary/binary.h"
#include "trace/task.h"

enum stop_kind {
	STOP_SIGNAL,	  // About to be delivered. Traps are among these.
	STOP_STARTED,	  // A task's first stop.
	STOP_INTERRUPTED, // By task_interrupt, or at the end of a group-stop.
	STOP_GROUP,	  // Job control has stopped it.
	STOP_SYSCALL,
	STOP_CLONED,
	STOP_EXEC,    // It has a new space, and the tid of its process.
	STOP_EXITING, // Its registers and counters can still be read.
	STOP_GONE,    // It has ended without a last stop.
	// These have no task.
	STOP_PROGRAM_ENDED,
	STOP_WOKEN, // A signal came for perforate itself.
	STOP_NOTHING_LEFT,
};

struct stop {
	enum stop_kind kind;
	struct task *task;
	uint64_t time;
	int signal;
	int status;	  // A wait status, when something ends.
	pid_t former_tid; // After an exec.
	// After a clone. The child is not stopped until its STOP_STARTED.
	struct task *child;
	uint64_t clone_flags;
	struct span child_stack; // Empty if it has the parent's; the start is 0 if only the top is known.
};

struct tracer;
void tracer_destroy(struct tracer *tracer); // Accepts NULL.
DEFINE_SCOPED(tracer_destroy, struct tracer *)

pid_t tracer_root(const struct tracer *tracer);
size_t tracer_task_count(const struct tracer *tracer);
struct task *tracer_task_at(const struct tracer *tracer, size_t index);
struct task *tracer_find(struct tracer *tracer, pid_t tid); // Or NULL.

// Blocks. A stopped task stays so until it is resumed or dropped.
struct stop tracer_next(struct tracer *tracer);
// Whether a task has stopped or ended, for tracer_next to report. It does not block.
bool tracer_has_stop(struct tracer *tracer);
// How many CPUs perforate may use.
unsigned tracer_cpus(struct tracer *tracer);
// Lets a stopped task go, or forgets one that is gone, and frees it.
void tracer_drop(struct task *task);

// For start.c. With `space` NULL, in a new one.
struct task *tracer_add_task(struct tracer *tracer, pid_t tid, pid_t pid, struct space *space);
