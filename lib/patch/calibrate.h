// Runs the runtime inside perforate, around an empty function, to learn what a crossing costs.
#pragma once

#include "patch/state.h"

// Fills in the rate of the clock and the costs of the run's meter. False if the CPU's counters cannot be read here, or
// do not count the same code the same every time.
bool calibrate_runtime(struct patch_run *run, const struct tracee *tracee);
