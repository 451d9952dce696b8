// A tracer that is killed leaves its probes behind, and they kill the process that it was attached to. So the process
// that the user started stays in front and only relays signals, while a child in a session of its own does the tracing.
// The child takes the front's death for an interrupt.
#pragma once

#include "base/error.h"

#include <sys/types.h>

// Returns in the child; the front ends as the child does. A second call does nothing. SIGINT must be caught already.
MUST_CHECK struct error *front_fork_tracer(const pid_t *targets); // An array.
// Whether the job that the user started is in the foreground of the terminal on stderr.
bool front_is_in_foreground(void);
