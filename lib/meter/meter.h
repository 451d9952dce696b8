// One thread's clock and counts, with the cost of its stops taken out. The thread runs in intervals, from a resume to
// the next stop; what an interval costs when it is empty is measured, and subtracted from each.
#pragma once

#include "account/crossing.h"
#include "base/hints.h"
#include "counter/counters.h"
#include "meter/calibration.h"
#include "meter/live_meter.h"

struct meter;
// It keeps only time until it is started.
struct meter *meter_create(struct calibration *calibration);
void meter_destroy(struct meter *meter);
// Opens the counters of a stopped thread, or opens them anew. Returns 0, or the errno for which some are missing.
// `stops_often`: its switches are worth recording even if no event needs them, to time its stops exactly.
int meter_start(struct meter *meter, struct counted_thread thread, bool stops_often);
bool meter_is_started(const struct meter *meter);

enum interval_end {
	END_AT_TRAP,
	END_AT_OTHER_STOP,
	END_OF_EMPTY, // It was run for calibration, and is no part of the program.
	END_UNSEEN,   // The thread has died without a stop.
};
// The thread must be off the CPU, as it is after any ptrace request. `time` is when the stop was collected.
void meter_stop(struct meter *meter, enum interval_end end, uint64_t time);
// `waiting`: the thread stays stopped, by job control, and that time is the program's.
void meter_resume(struct meter *meter, bool waiting);
// Forgets what the thread has done since its stop, which was perforate's work.
void meter_discard(struct meter *meter);
// Adds to what probes retire in the interval, or in what is left of it.
void meter_expect_extra_work(struct meter *meter, struct extra_work extra);
// For a thread that is taken out of the code where it would have done the rest of that work.
void meter_cancel_extra_work(struct meter *meter);
// Counts the return instruction at which the thread stands now, and not when it runs.
void meter_count_return(struct meter *meter);
// The landing pad that the thread has just run belongs after the crossing: these go around it.
void meter_uncount_pad(struct meter *meter);
void meter_count_pad(struct meter *meter);
// For the events that are counted by translation. It clears them in `work`.
void meter_take_work(struct meter *meter, uint64_t work[WORK_COUNT]);
void meter_lose_work(struct meter *meter);
void meter_count_trap(struct meter *meter);
bool meter_wants_empty_interval(const struct meter *meter);

// As of the latest stop or record. Borrowed.
struct reading meter_reading(const struct meter *meter);
// Adds the thread's events to `channels`, and marks those that it lacks; if it is running, as they stand now.
void meter_add_events(struct meter *meter, uint64_t *channels, bool *missing);

// Lets the readings go on in the middle of an interval, with no event but work. It has no call, as there may be very
// many.
struct meter_advance {
	uint64_t *channels;
	const size_t *work; // As the calibration has it.
};
struct meter_advance meter_begin_advance(struct meter *meter);
// `time` is that of the latest step.
void meter_end_advance(struct meter *meter, uint64_t time);

HOT_PATH void meter_take_some_work(struct meter_advance advance, uint64_t *work, size_t first, size_t end)
{
#pragma GCC unroll 8
	for (size_t i = first; i < end; work[i++] = 0)
		if (advance.work[i])
			advance.channels[advance.work[i]] += work[i];
}

// It was `time` when the program had run for `duration` more, and had done `work`, which it clears.
HOT_PATH void meter_step(struct meter_advance advance, uint64_t time, uint64_t duration, uint64_t work[WORK_COUNT])
{
	uint64_t *channels = advance.channels, own = channels[CHANNEL_TIME] += duration;
	if (time > own + channels[CHANNEL_PROBE_TIME])
		channels[CHANNEL_PROBE_TIME] = time - own;
	meter_take_some_work(advance, work, 0, WORK_FIRST_SIMULATED);
	if (advance.work[WORK_FIRST_SIMULATED])
		meter_take_some_work(advance, work, WORK_FIRST_SIMULATED, WORK_COUNT);
}

// For a thread that has a live meter, this one only finds what its stops cost. It takes over the ring, which may be
// NULL, and the CPU's counters, which are those that the thread reads.
struct switch_ring;
void meter_start_for_stops(struct meter *meter, struct switch_ring *ring, struct counters *counters);
// For a resume that is about to happen.
struct stop_totals meter_stop_totals(const struct meter *meter);
uint64_t meter_raw_count(const struct meter *meter, size_t channel);
// How much of that the stops have added.
uint64_t meter_stop_count(const struct meter *meter, size_t channel);
// Goes on from the last reading of a live meter.
void meter_continue(struct meter *meter, const uint64_t *channels);
