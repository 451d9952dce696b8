// Sets up and calibrates what the rings of a run share.
#pragma once

#include "patch/recorder_state.h"

// `pass` is as for counters_open.
void recorder_init(struct recorder *recorder, const struct counter_plan *plan, size_t pass);
void recorder_release(struct recorder *recorder);
// `before` and `after` are what the patch retires around the stub.
uint32_t recorder_enrol(struct recorder *recorder, const struct breakpoint *breakpoint, struct stub_request request,
			struct extra_work before, struct extra_work after);

struct clock_pair {
	uint64_t ticks, time;
};
// Measures the clock's rate and the stub's cost again, as both follow the CPU's speed. Returns the present.
struct clock_pair recorder_calibrate(struct recorder *recorder);
