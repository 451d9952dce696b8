// Runs of one program, each from its start to its profile.
#pragma once

#include "measure/options.h"
#include "region/regions.h"

// Keeps what is known about the program's files from one run to the next.
struct measurer;
MUST_CHECK struct error *measurer_create(const struct measure_options *options, struct measurer **out);
void measurer_destroy(struct measurer *measurer); // Accepts NULL.
DEFINE_SCOPED(measurer_destroy, struct measurer *)

struct run_request {
	size_t pass;	 // As for counters_open.
	bool is_warm_up; // Its calls are not announced.
	bool dry;	 // The program is killed as soon as it is loaded.
};

struct measurement {
	struct profile *profile; // The caller's.
	int exit_status;	 // 128+N after signal N.
	int interruption;	 // The signal that asked perforate to stop, or 0.
};
MUST_CHECK struct error *measurer_run(struct measurer *measurer, struct run_request request, struct measurement *out);

// Why no run has found one of the requests of its regions.
struct error *measurer_explain(struct measurer *measurer, size_t request);
// After the runs: fails if a value was waiting for a region that came late, and does not have it.
MUST_CHECK struct error *measurer_check_values(struct measurer *measurer);
const struct region_set *measurer_regions(const struct measurer *measurer);
