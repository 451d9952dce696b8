// What a running thread makes of its readings of the CPU's counters: their differences, less what the probes add.
// It uses no library.
#pragma once

#include "meter/live_meter.h"

enum { MAX_CORE_COUNTERS = 32, MAX_CORE_GROUPS = 12, MAX_CORE_KINDS = 4 };

// How a thread comes by the counts.
enum core_access {
	ACCESS_DIRECT, // With an instruction, at each crossing.
	ACCESS_SLOW,   // The same instruction, which a hypervisor intercepts; and only where a call needs it.
	ACCESS_STOP,   // From perforate, and only where a call needs it.
};

// Fine counts, by counter.
struct core_costs {
	int64_t between[MAX_CORE_COUNTERS]; // From the last reading of one crossing to the first of the next.
	int64_t retry[MAX_CORE_COUNTERS];   // Of each attempt to read after the first.
	int64_t quiet[MAX_CORE_COUNTERS], slow[MAX_CORE_COUNTERS]; // Of a whole crossing that reads nothing.
};

// The same for all threads of a run. Sets have a bit for each counter.
struct core_settings {
	enum core_access access;
	uint32_t instructions, branches;
	uint8_t count, group_count, kind_count;
	uint8_t channels[MAX_CORE_COUNTERS], groups[MAX_CORE_COUNTERS]; // By counter.
	uint8_t leaders[MAX_CORE_GROUPS];				// By group: its first counter.
	uint8_t times[MAX_CORE_GROUPS]; // By group: the channel of its enabled time, which its running time follows.
	uint64_t mask;			// Of the bits of a count that are right.
	struct core_costs costs[MAX_CORE_KINDS];
};

struct core_reading {
	uint64_t counts[MAX_CORE_COUNTERS];
	uint32_t attempts;
};

// By group, as the kernel has them.
struct core_times {
	uint64_t enabled[MAX_CORE_GROUPS], running[MAX_CORE_GROUPS];
	uint32_t active; // The set of groups that are on their counters.
	uint32_t kind;	 // Of the core that the thread is on.
};

struct core_meter {
	// As of the latest reading.
	struct core_reading reading;
	struct core_times times;
	uint64_t stop_counts[MAX_CORE_COUNTERS];
	int64_t owed[MAX_CORE_COUNTERS];
	uint64_t stop_costs[MAX_CORE_COUNTERS]; // What lies between two stops to read that follow each other at once.
};

// What lies between the latest reading and this one.
struct core_interval {
	const struct core_reading *reading;
	const struct core_times *times;
	const uint64_t *stop_counts;		  // By counter: what perforate's stops have added so far.
	uint64_t duration;			  // On a CPU.
	int instructions, branches;		  // What patches have retired beyond the usual.
	uint64_t quiet_crossings, slow_crossings; // Those that read nothing.
};

// Adds the program's part of the interval to `channels`, and goes on from its end.
void core_meter_read(struct core_meter *meter, const struct core_settings *settings,
		     const struct core_interval *interval, uint64_t *channels);
// Adds to those of instructions and of branches that are counting.
void core_meter_add_work(const struct core_meter *meter, const struct core_settings *settings, int instructions,
			 int branches, uint64_t *channels);
