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
	struct bench *bench;	 // Private.
};

// `pass` is as for counters_open.
void recorder_init(struct recorder *recorder, const struct counter_plan *plan, size_t pass);
void recorder_release(struct recorder *recorder);
// For a stub that records what this run counts.
struct stub_request recorder_request(const struct recorder *recorder);
// `before` and `after` are what the patch retires around the stub.
uint32_t recorder_enrol(struct recorder *recorder, const struct breakpoint *breakpoint, struct stub_request request,
			struct extra_work before, struct extra_work after);

// bench.c: the same stubs, run inside perforate.
// Whether stubs can read the CPU's counters here, and count right what they retire themselves.
bool bench_try_core(struct recorder *recorder, const struct counter_plan *plan);
// Measures the cost in the CPU's counts too. NaN if it could not be measured now.
double bench_stub_ticks(struct recorder *recorder);
void bench_release(struct recorder *recorder);

struct clock_pair {
	uint64_t ticks, time;
};
// Measures the clock's rate and the stub's cost again, as both follow the CPU's speed. Returns the present.
struct clock_pair recorder_calibrate(struct recorder *recorder);
