// What is to be accounted for, and who hears of each call.
#pragma once

#include "account/state.h"
#include "profile/slow_calls.h"

// An activation that has just ended. All of it is borrowed.
struct ended_call {
	uint32_t region;
	uint64_t number; // Outermost calls count from 1, as they begin. A recursive one has the number of the call
			 // around it.
	unsigned depth;	 // 0 for an outermost call.
	int pid, tid;
	uint64_t began, ended; // By CLOCK_MONOTONIC, with the probes' time still in.
	int64_t clock_error;   // To add to those, where the clock that they came from has drifted.
	bool may_overlap;      // Others on its thread, without either lying inside the other.
	const char *ending;    // "returned", "unwound" or "unfinished".
	const double *totals;  // By event.
	unsigned marks;
	struct off_cpu off_cpu;
	const struct shown_value *values; // array: those of its region that an option has asked for, each once
};

struct call_sites;
struct region_set;

struct account_options {
	size_t channel_count;
	const struct event_channels *events; // Borrowed. Time comes first.
	size_t event_count;
	const bool *is_clock, *is_uncounted; // By channel, as in account_settings. Borrowed, and may be NULL.
	uint64_t skip;			     // Outermost calls of each region to leave out.
	struct detail_settings details;
	const struct region_set *regions; // These two name what is in the details. Borrowed.
	struct call_sites *call_sites;
	uint64_t began;	  // The run, by CLOCK_MONOTONIC.
	size_t cpu_clock; // The event that is a thread's time on a CPU, if its switches can be seen. Otherwise 0.
	bool per_thread;
	bool keeps_open_regions;				       // For account_open_regions.
	void (*on_call)(void *context, const struct ended_call *call); // May be NULL.
	void *context;
};
