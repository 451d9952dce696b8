// Learns what a crossing costs, by running the runtime inside perforate.
#pragma once

#include "patch/state.h"

// For a run with none of the CPU's counters. Fills in the rate of the clock and the costs of the run's meter. False if
// perforate may not run the code that it writes.
bool calibrate_runtime(struct patch_run *run, const struct tracee *tracee);
// The same for a run with some. It also chooses how they are read, and finds what a crossing adds to each. Returns
// NULL, or why threads must trap instead, which the caller frees.
char *calibrate_with_counters(struct patch_run *run, const struct tracee *tracee);
