// What the rings of one run share: which events stubs can read, what their ids mean, and what a stub costs.
#pragma once

#include "arch/stub.h"
#include "counter/plan.h"
#include "meter/records.h"
#include "region/site.h"

struct breakpoint;

struct recorded_site {
	const struct site *site; // NULL for a return address.
	struct insn insn;
	bool has_return;
	uint16_t spill; // How far below sp its stub writes.
	// What the probe retires: up to the reading of the first of the CPU's counters, and in all.
	struct extra_work lead, whole;
};

struct recorder {
	char *refusal; // Why no thread can have a ring, or NULL.
	// The first counter is the switch ring. The others are these events, each of which adds a record to its own.
	size_t counters, events[MAX_RING_COUNTERS];
	const struct counter_group *core; // The CPU's counters that stubs read, or NULL.
	size_t core_counters;
	struct core_costs core_costs;
	struct recorded_site *sites; // array, by id
	uint64_t first_ticks, first_time, benched_at;
	double tick_nanoseconds;
	double stub_nanoseconds; // From one reading of the clock to the next, with nothing between. NaN until measured.
	size_t rings_made, doubtful_faults;
	struct bench *bench; // Private.
};

// For a stub that records what this run counts.
static inline struct stub_request recorder_request(const struct recorder *recorder)
{
	return (struct stub_request){ .zone = RING_ZONE,
				      .counters = recorder->counters,
				      .core_counters = recorder->core_counters };
}
