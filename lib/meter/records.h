// A meter's readings between its stops, from what the program has recorded.
#pragma once

#include "meter/meter.h"

// A record of a stub, in the middle of an interval. These come in order, before the stop that ends the interval.
struct stub_record {
	uint64_t time, cost;
	uint32_t switch_head;
	bool follows_stop; // Nothing of the program's has run since the resume.
};
void meter_take_record(struct meter *meter, const struct stub_record *record);
// For many, with no event but `duration` of the program's time.
void meter_advance(struct meter *meter, uint64_t time, uint64_t duration);
void meter_add_count(struct meter *meter, size_t event, uint64_t count, bool is_programs);
// What a stub costs in the CPU's counts, by member of their group.
struct core_costs {
	uint64_t mask;	       // Of the bits of a count that are right.
	int read_instructions; // From the reading of one to that of the next.
	double means[MAX_CORE_COUNTERS];
};
struct core_record {
	const struct counter_group *group;
	const struct core_costs *costs;
	const uint64_t *counts;
	struct extra_work lead, whole; // As of a recorded_site.
	bool follows_stop;
};
// Before the meter_take_record of the same record. False if a count has gone backwards.
bool meter_take_core_record(struct meter *meter, struct core_record record);
// From now on the group is that of these descriptors, which stubs read too. Takes over the array.
void meter_adopt_core(struct meter *meter, const struct counter_group *group, int *fds);
// For how long the group has been off its counters.
uint64_t meter_idle_time(const struct meter *meter);
uint64_t meter_raw_count(const struct meter *meter, size_t event);
// From now on its switches come from the ring of `fd`, which stubs see too.
bool meter_adopt_switches(struct meter *meter, int fd);
// The head that shows a switch other than the resume's.
uint32_t meter_switch_limit(const struct meter *meter);
// An array of the channels that advance with time while the thread runs.
const size_t *meter_clock_channels(const struct meter *meter);
