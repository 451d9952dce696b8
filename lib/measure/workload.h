// The program that doctor measures: a second perforate, which calls one of arch/loops.h's functions again and again.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define WORKLOAD_COMMAND "__workload"

enum workload_kind {
	WORKLOAD_LEAF,
	WORKLOAD_NESTED,
	WORKLOAD_SPIN,	// SPIN_TURNS
	WORKLOAD_TOUCH, // TOUCHED_PAGES fresh ones
	WORKLOAD_SLEEP, // SYSCALL_TURNS
	WORKLOAD_MOVE,	// The same, around a move to the other of `cpus`.
	WORKLOAD_CHASE,
	WORKLOAD_GUESS,
	WORKLOAD_DIVIDE,
	WORKLOAD_ADD,
	WORKLOAD_JUMP,
	WORKLOAD_COUNT,
};
enum { SPIN_TURNS = 100000, SYSCALL_TURNS = 1000, TOUCHED_PAGES = 50 };

// It is bounded by time, as a call may cost 80 ns on one machine and a millisecond on another.
struct workload {
	enum workload_kind kind;
	unsigned milliseconds;
	unsigned cpus[2];
};

// What the program saw for itself.
struct workload_report {
	double calls;
	double call_time;	 // Nanoseconds: the median over batches of calls, which leaves preemption out.
	double waits, preempted; // Context switches, as the kernel counts them. A stop is a wait.
	double moves;		 // Calls that ended on the CPU that they asked for.
};

// In this process. False if there is no memory for it.
bool workload_run(struct workload workload, struct workload_report *out);

// The command line, which ends with NULL, of a perforate that runs it and writes its report to `fd`. For strings_free.
char **workload_command(struct workload workload, int fd);
// The other end: `arguments` follow WORKLOAD_COMMAND. False on failure.
bool workload_serve(char **arguments);
// A spec for the function that it calls. The caller frees it.
char *workload_region(enum workload_kind kind);
