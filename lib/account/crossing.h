// A crossing is one thread passing one probe. It holds all that the accounting ever learns.
#pragma once

#include "region/action.h"

#include <stddef.h>

// Counts come as a vector of channels, each of which only grows on a thread. These are always there.
enum {
	CHANNEL_TIME,	    // CLOCK_MONOTONIC in nanoseconds, less CHANNEL_PROBE_TIME.
	CHANNEL_PROBE_TIME, // What the thread has lost to probes.
	CHANNEL_TRAPS,	    // The probes that have stopped it.
	CHANNEL_DELAY,	    // How long it may have waited for the probes of other threads. The account fills this in.
	CHANNEL_PREEMPTED,  // Time off the CPU while it could have run.
	CHANNEL_UNDIVIDED,  // Time off the CPU of which it is not known how much that was.
	FIRST_EVENT_CHANNEL,
};

// Where an event's count is. If it may be multiplexed, `running` and `enabled` are the channels of its times; else 0.
struct event_channels {
	uint16_t count, enabled, running;
	bool unscaled; // While it is not running, the thread may be on another kind of core: there is nothing to
		       // estimate.
};

struct reading {
	const uint64_t *channels; // With the probes' own cost removed.
	const bool *missing;	  // By channel: this thread cannot count it. NULL if it can count all.
};

// How the thread came to the probe.
enum arrival {
	ARRIVAL_PLAIN,
	ARRIVAL_EXCEPTION, // It has landed here, and the frames below are gone.
	ARRIVAL_LONGJMP,   // The same.
	ARRIVAL_EXITING,   // The same, on the way out of the thread.
};

// A goroutine's stack moves, so its top is taken to be here.
#define GOROUTINE_TOP (UINT64_C(1) << 40)
// A crossing on this stack only tells that the thread is leaving the one that it was on.
#define NO_STACK UINT64_MAX

// Frames and sp are relative to their stack, if that can move. Deeper frames have lower numbers.
struct crossing {
	uint64_t stack; // 0 for the thread's own. Others are unique within the address space.
	uint64_t sp;
	uint64_t frame;		 // The canonical frame address; just above sp if that is not known.
	uint64_t address;	 // Of the probe.
	uint64_t return_address; // For actions that await it. 0 if it cannot be watched.
	enum arrival arrival;
	bool is_catch;	    // The exception that landed last goes no further.
	bool jump_taken;    // For ACTION_REPEAT.
	bool shared_thread; // The stack may have been suspended without a crossing.
	bool is_goroutine;  // So it may also have been asleep while its thread ran others.
	bool has_trapped;
	const struct action *actions;
	size_t action_count;
	struct reading reading;
};
