// The inside of a meter. Private to lib/meter.
#pragma once

#include "counter/counters.h"
#include "counter/switches.h"
#include "meter/calibration.h"

struct meter {
	struct calibration *calibration;
	struct counters *counters;
	struct switch_ring *ring;
	uint64_t ring_seen, resumed_at;
	uint32_t last_cpu;
	bool running, waiting;
	bool has_counted;  // Instructions, since the latest landing pad.
	bool has_record;   // A stub in this interval; resumed_at is then the time of the latest.
	double *owed;	   // By channel: what probes have added since the latest stop or record, as far as is known.
	size_t core_times; // The channel of the enabled time of the group that stubs read, or 0.
	uint64_t *channels, *raw;
	bool *missing;
};

static inline struct empty_cost *cost_for(const struct meter *meter)
{
	return &meter->calibration->costs[meter->ring != NULL];
}
