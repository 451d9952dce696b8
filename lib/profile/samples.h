// What timer sampling found.
#pragma once

#include "base/containers.h"

struct sampled_function {
	char *name;	    // As -r takes it.
	char *file;	    // A path, or NULL.
	double self, total; // Samples in it, and samples with it anywhere on the stack.
	bool is_no_spec;    // It stands for code that -r cannot name.
};

struct sampled_stack {
	uint32_t *frames; // array of indices of functions, the outermost first
	double count;
};

struct samples {
	char *method;	  // "perf-event" or "ptrace-timer".
	double frequency; // A second of a thread's time on the CPU.
	double count;	  // The sum over the stacks.
	double lost;	  // Not among those.
	double cut_short; // Among those: stacks that lack their outermost frames.
	// Threads that ended with less time on a CPU than lies between two samples, and the sum of that in nanoseconds.
	double brief_threads, brief_time;
	double over;		  // Only calls that took more nanoseconds were sampled. NaN for all.
	double calls, slow_calls; // With `over`: the outermost calls, and those of them that did. Otherwise NaN.
	bool in_kernel;		  // Time in the kernel was sampled too.
	char **regions;		  // array: only their time was sampled
	struct sampled_function *functions; // array, by falling `self`
	struct sampled_stack *stacks;	    // array
};

void samples_destroy(struct samples *samples); // Accepts NULL.
// Makes one of functions that have the same name and file, and of equal stacks; then sums and ranks them.
void samples_settle(struct samples *samples);
// Half the width of the 95% interval of the share that `count` samples have, as a fraction.
double samples_error(const struct samples *samples, double count);
