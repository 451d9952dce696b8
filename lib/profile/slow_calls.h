// The slowest calls of a region, each with what explains it. Every string and array belongs to the call.
#pragma once

#include "base/containers.h"

#define UNREADABLE_VALUE "(unreadable)"

struct shown_value {
	char *name;
	char *text; // A string of the program's may have any byte but 0.
};

struct stack_entry {
	char *function;
	char *location; // "file.c:12", or NULL.
};

// Of another region, within one call.
struct inner_calls {
	char *name;
	double calls, time;
};

// How the time off the CPU divides. Both are NaN if that is not known.
struct off_cpu {
	double blocked, preempted;
	bool is_estimate; // The division is, and not the sum.
};

struct slow_call {
	double number, pid, tid;
	double start;	// Nanoseconds into the run.
	char *ending;	// "returned", "unwound" or "unfinished".
	char *origin;	// Which of several runs or profiles it is from, or NULL.
	double *totals; // array, by event
	unsigned marks;
	struct off_cpu off_cpu;
	struct shown_value *values; // array
	struct stack_entry *stack;  // array: the caller first
	struct inner_calls *inside; // array: the longest first
};

void shown_values_free(struct shown_value *values);
void slow_call_release(struct slow_call *call);
