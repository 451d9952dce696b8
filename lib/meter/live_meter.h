// The meter that a thread keeps for itself while it runs, from the CPU's clock and the pages of its perf events.
// It uses no library. perforate runs the same code once, for the thread's last reading.
#pragma once

#include "account/crossing.h"
#include "counter/switches.h"

enum { MAX_FAULT_RINGS = 3, MAX_LIVE_CHANNELS = 64 };
// A probe costs a fraction of a nanosecond more or less, so fine times and costs have these bits of fraction.
enum { FINE_BITS = 8 };

struct live_clock {
	uint64_t first_ticks, first_time; // One moment, by the CPU's clock and by CLOCK_MONOTONIC.
	uint64_t tick_scale;		  // Nanoseconds, with 32 bits of fraction.
};

// The same for all threads of a run. Sets of channels have a bit for each.
struct live_settings {
	struct live_clock clock;
	// The clock is read once a crossing. These are the fine times from one reading to the next with none of the
	// program between: as a rule, after a second reading at the end of the crossing's work, and after
	// live_meter_skip.
	int32_t usual_cost, cost_after_rereading, cost_after_skipping;
	int32_t usual_work; // From the first reading to the second.
	uint32_t channel_count, page_size;
	uint64_t clocks, switches;
	uint8_t fault_count, fault_channels[MAX_FAULT_RINGS];
	bool keeps_stops; // Those that no probe of the thread's caused are left in its time.
};

// What perforate's stops of a thread have added so far.
struct stop_totals {
	uint64_t time, switches, traps;
	// The thread then waits for a CPU, until the switch record with this index.
	uint64_t resumed_at, resume_record;
};

// All that is read at one moment.
struct live_sample {
	uint64_t fine;					// Since first_ticks.
	const struct perf_event_mmap_page *switch_page; // Or NULL.
	uint64_t switch_head, fault_heads[MAX_FAULT_RINGS];
	const struct stop_totals *stops;
};

struct live_meter {
	uint64_t fine; // Of the latest reading.
	int64_t carry; // What has yet to be added to the time, or taken from it.
	int64_t cost;  // Of the latest crossing.
	int64_t least_carry;
	uint64_t switch_head, fault_heads[MAX_FAULT_RINGS];
	uint64_t stop_time, stop_switches, stop_traps; // As far as they have been taken.
	uint64_t off_cpu_mark; // The time of its latest switch to a CPU, less its time on CPUs until then.
	uint64_t off_cpu;
	uint64_t on_cpu_lately; // In the latest interval.

	uint64_t channels[MAX_LIVE_CHANNELS];
};

// A coarse clock makes some intervals shorter than the cost of their probes. Up to a tick of that is taken from the
// next.
static inline int64_t live_least_carry(const struct live_clock *clock)
{
	enum { FINEST_TICK = 24 << FINE_BITS }; // Some clocks count finely, but move in larger steps.
	int64_t tick = (int64_t)(clock->tick_scale >> (32 - FINE_BITS));
	return tick > FINEST_TICK ? -tick : -FINEST_TICK;
}

static inline uint64_t live_fine_time(const struct live_clock *clock, uint64_t ticks)
{
	return (uint64_t)((unsigned __int128)(ticks - clock->first_ticks) * clock->tick_scale >> (32 - FINE_BITS));
}

static inline uint64_t live_wall_time(const struct live_clock *clock, uint64_t fine)
{
	return clock->first_time + (fine >> FINE_BITS);
}

// Returns the program's nanoseconds up to `fine`, where `lost` more than the latest crossing is not the program's.
static inline __attribute__((always_inline)) uint64_t live_meter_pass(struct live_meter *meter, uint64_t fine,
								      int64_t lost)
{
	// The next reading of the clock waits for all that depends on this one, so that is kept short.
	uint64_t start = meter->fine + (uint64_t)meter->cost - (uint64_t)meter->carry + (uint64_t)lost;
	__asm__("" : "+r"(start));
	// A branch would be faster after an empty interval than after others, which no calibration could follow.
	int64_t passed = (int64_t)(fine - start), kept = passed & ~(passed >> 63) & -(1 << FINE_BITS);
	meter->carry = (passed > meter->least_carry ? passed : meter->least_carry) - kept;
	meter->fine = fine;
	return (uint64_t)kept >> FINE_BITS;
}

// Brings the channels up to the sample, from a thread's time as of its latest reading.
void live_meter_read(struct live_meter *meter, const struct live_settings *settings, const struct live_sample *sample,
		     uint64_t time);
// Goes on from the sample as if nothing had happened since the latest reading, as it was the probe's doing.
void live_meter_skip(struct live_meter *meter, const struct live_settings *settings, const struct live_sample *sample);
