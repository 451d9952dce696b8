// Starting a program under the tracer, or attaching to one.
#pragma once

#include "trace/tracer.h"

#include <sched.h>

struct launch {
	const char *path;
	char *const *arguments; // Ends with NULL.
	int input;		// A descriptor for its stdin, or -1 for perforate's own.
	const cpu_set_t *cpus;	// Or NULL.
	bool fixed_addresses;
};

// Whether a launch may ask for fixed addresses.
bool tracer_can_fix_addresses(void);

// The first stop will be the program's STOP_EXEC.
MUST_CHECK struct error *tracer_launch(const struct launch *launch, struct tracer **out);

// The process that a thread belongs to.
MUST_CHECK struct error *tracer_find_process(pid_t id, pid_t *out);
struct tracer *tracer_for_attaching(void); // It has no root.
// Each thread will report STOP_STARTED, or STOP_GROUP if the process is stopped.
MUST_CHECK struct error *tracer_attach(struct tracer *tracer, pid_t pid);
