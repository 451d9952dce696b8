// The same stubs as in the program, run inside perforate around an empty function, to learn what they cost.
#pragma once

#include "patch/recorder_state.h"

// Whether stubs can read the CPU's counters here, and count right what they retire themselves.
bool bench_try_core(struct recorder *recorder, const struct counter_plan *plan);
// Measures the cost in the CPU's counts too. NaN if it could not be measured now.
double bench_stub_ticks(struct recorder *recorder);
void bench_release(struct recorder *recorder);
