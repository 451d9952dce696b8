// One run of a workload through the ordinary measurer, as the command line would make it.
#pragma once

#include "measure/counting.h"
#include "measure/options.h"
#include "measure/workload.h"

struct trial_request {
	struct workload workload;
	const char *events; // As for -e; NULL for the default.
	int topdown_level;
	enum engine engine;
	const cpu_set_t *cpus; // Or NULL.
	size_t pass;	       // As for counters_open.
};

struct trial {
	struct counting *counting;
	struct profile *profile; // The first region is the workload's function. For WORKLOAD_NESTED, the leaf follows.
	struct workload_report seen;
};

// Release `out` even after an error. Then its `counting` is NULL if the events were refused, and nothing was run.
MUST_CHECK struct error *trial_run(struct trial_request request, struct trial *out);
void trial_release(struct trial trial);
DEFINE_SCOPED(trial_release, struct trial)

// One that is unavailable if the profile lacks the event.
const struct figure *trial_figure(const struct trial *trial, size_t region, const char *event);
// Why the first site that trapped did so, or NULL.
const char *trial_trap_reason(const struct trial *trial);
