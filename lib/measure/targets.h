// The processes of an attach. They are taken one after the other, so that each stands still only for its own probes,
// and a child that is made meanwhile is either followed from its parent or found afterwards.
#pragma once

#include "measure/measurer.h"
#include "probe/prober.h"

struct targets {
	pid_t *pids; // array: those that were named, and then their descendants
	size_t named, begun;
	bool is_complete; // All have been attached to, or given up.
};

// Checks that all that were named exist, and attaches to the first.
MUST_CHECK struct error *targets_begin(struct targets *targets, const struct measure_options *options,
				       struct tracer **out);
void targets_release(struct targets *targets);
// After each stop. Goes on to the next once the latest has its probes. Fails if one that was named cannot be measured.
MUST_CHECK struct error *targets_advance(struct targets *targets, struct measurer *measurer, struct prober *prober,
					 struct tracer *tracer);
bool targets_have_ended(const struct targets *targets, const struct tracer *tracer);
