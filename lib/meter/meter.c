#include "meter/meter.h"

#include "base/clock.h"
#include "meter/switch_records.h"

#include <unistd.h>

struct meter {
	struct calibration *calibration;
	struct counters *counters;
	struct switch_ring *ring;
	uint64_t ring_seen, resumed_at;
	uint64_t switches; // Those in the ring that were the program's.
	bool has_advanced; // In this interval; resumed_at is then the time that it was told.
	uint32_t last_cpu;
	bool running, waiting;
	bool has_counted; // Instructions, since the latest landing pad.
	double *owed;	  // By channel: what probes have added since the latest stop, as far as is known.
	uint64_t *channels, *raw;
	bool *missing;
	bool *is_idle; // By channel: its group was off the counters throughout the latest interval.
};

static struct empty_cost *cost_for(const struct meter *meter)
{
	return &meter->calibration->costs[meter->ring != NULL];
}

struct meter *meter_create(struct calibration *calibration)
{
	struct meter *meter = NEW(struct meter);
	*meter = (struct meter){ .calibration = calibration,
				 .channels = allocate(calibration->channel_count, sizeof(uint64_t)),
				 .raw = allocate(calibration->channel_count, sizeof(uint64_t)),
				 .owed = allocate(calibration->channel_count, sizeof(double)),
				 .missing = allocate(calibration->channel_count, sizeof(bool)),
				 .is_idle = allocate(calibration->channel_count, sizeof(bool)) };
	meter->channels[CHANNEL_TIME] = clock_now();
	return meter;
}

static void close_counters(struct meter *meter)
{
	counters_close(meter->counters);
	switch_ring_close(meter->ring);
}

void meter_destroy(struct meter *meter)
{
	close_counters(meter);
	free(meter->channels);
	free(meter->raw);
	free(meter->owed);
	free(meter->missing);
	free(meter->is_idle);
	free(meter);
}

int meter_start(struct meter *meter, struct counted_thread thread, bool stops_often)
{
	const struct calibration *calibration = meter->calibration;
	int errnum = 0, ring_errnum = 0;
	close_counters(meter);
	meter->counters = counters_open(calibration->plan, thread, meter->missing + FIRST_EVENT_CHANNEL, &errnum);
	meter->ring = calibration->plan->can_see_switches && (calibration->reads_switches || stops_often)
			      ? switch_ring_open(thread.tid, &ring_errnum)
			      : NULL;
	meter->last_cpu = UINT32_MAX;
	for (size_t i = 0; i < calibration->channel_count; i++) {
		if (calibration->natures[i] == NATURE_SWITCHES && !meter->ring) {
			meter->missing[i] = true;
			errnum = errnum ? errnum : ring_errnum;
		}
	}
	meter_discard(meter);
	return errnum;
}

bool meter_is_started(const struct meter *meter)
{
	return meter->counters;
}

void meter_discard(struct meter *meter)
{
	if (meter->counters)
		counters_read(meter->counters, meter->raw + FIRST_EVENT_CHANNEL);
	meter->ring_seen = meter->ring ? switch_ring_count(meter->ring) : 0;
}

void meter_resume(struct meter *meter, bool waiting)
{
	meter->running = true;
	meter->has_advanced = false;
	meter->waiting = waiting;
	meter->resumed_at = clock_now();
}

void meter_expect_extra_work(struct meter *meter, struct extra_work extra)
{
	for (size_t i = FIRST_EVENT_CHANNEL; extra.instructions && i < meter->calibration->channel_count; i++) {
		enum nature nature = meter->calibration->natures[i];
		meter->owed[i] += nature == NATURE_INSTRUCTIONS ? extra.instructions
				  : nature == NATURE_BRANCHES	? extra.branches
								: 0;
	}
}

void meter_cancel_extra_work(struct meter *meter)
{
	memset(meter->owed, 0, meter->calibration->channel_count * sizeof *meter->owed);
}

void meter_count_return(struct meter *meter)
{
	for (size_t i = FIRST_EVENT_CHANNEL; i < meter->calibration->channel_count; i++) {
		enum nature nature = meter->calibration->natures[i];
		meter->channels[i] +=
			(nature == NATURE_INSTRUCTIONS || nature == NATURE_BRANCHES) && !meter->is_idle[i];
	}
}

static void add_instructions(struct meter *meter, int count)
{
	for (size_t i = 0; i < meter->calibration->channel_count; i++)
		meter->channels[i] += meter->calibration->natures[i] == NATURE_INSTRUCTIONS && !meter->is_idle[i]
					      ? (uint64_t)(int64_t)count
					      : 0;
}

// Counts may not go backwards, as they would if the counter had missed the pad.
void meter_uncount_pad(struct meter *meter)
{
	if (meter->has_counted)
		add_instructions(meter, -1);
	meter->has_counted = false;
}

void meter_count_pad(struct meter *meter)
{
	add_instructions(meter, 1);
}

void meter_take_work(struct meter *meter, uint64_t work[WORK_COUNT])
{
	meter_take_some_work(meter_begin_advance(meter), work, 0, WORK_COUNT);
}

void meter_lose_work(struct meter *meter)
{
	for (size_t i = 0; i < WORK_COUNT; i++)
		if (meter->calibration->work[i])
			meter->missing[meter->calibration->work[i]] = true;
}

// The events since the latest stop.
static const uint64_t *read_deltas(const struct meter *meter)
{
	const struct calibration *calibration = meter->calibration;
	uint64_t *deltas = calibration->deltas;
	memcpy(deltas, meter->raw, calibration->channel_count * sizeof *deltas);
	counters_read(meter->counters, deltas + FIRST_EVENT_CHANNEL);
	for (size_t i = 0; i < calibration->channel_count; i++)
		deltas[i] = excess(deltas[i], meter->raw[i]);
	return deltas;
}

struct interval {
	uint64_t start, end;
	uint64_t switches;     // Other than the stop's own.
	uint64_t first_switch; // The index of its record.
	bool moved_at_start;
};

// The ring has the moments when the thread got the CPU and lost it, which leaves out how long perforate took to react.
static struct interval time_interval(struct meter *meter, enum interval_end end, uint64_t time)
{
	struct interval interval = { .start = meter->resumed_at, .end = time };
	struct switch_record first, last;
	if (!meter->ring)
		return interval;
	uint64_t count = switch_ring_count(meter->ring);
	interval.switches = excess(count - meter->ring_seen, 1) / 2;
	interval.first_switch = meter->ring_seen + 1;
	if (!meter->has_advanced && switch_ring_record(meter->ring, meter->ring_seen, &first) && !first.out) {
		interval.start = meter->waiting ? interval.start : first.time;
		interval.moved_at_start = first.cpu != meter->last_cpu;
	}
	if (count > meter->ring_seen && switch_ring_record(meter->ring, count - 1, &last) && last.out &&
	    end != END_UNSEEN) {
		interval.end = last.time;
		meter->last_cpu = last.cpu;
	}
	meter->ring_seen = count;
	return interval;
}

bool meter_wants_empty_interval(const struct meter *meter)
{
	return meter->counters && calibration_wants_sample(cost_for(meter));
}

// An empty interval has one jump and a trap. A real one has its extra work in place of the jump.
// A thread that is stopped for another reason may have yet to do some of that work, which then stays owed.
static uint64_t take_work(struct meter *meter, size_t channel, uint64_t delta, bool trapped)
{
	uint64_t trap = trapped ? excess(cost_for(meter)->medians[channel], 1) : 0;
	int64_t net = (int64_t)(delta - trap) - (int64_t)meter->owed[channel];
	meter->owed[channel] = net < 0 && !trapped ? (double)-net : 0;
	return net < 0 ? 0 : (uint64_t)net;
}

static uint64_t overhead_of(const struct meter *meter, size_t channel, bool trapped)
{
	uint64_t empty = cost_for(meter)->medians[channel];
	switch (meter->calibration->natures[channel]) {
	case NATURE_USER:
		return trapped ? empty : 0;
	case NATURE_CLOCK:
	case NATURE_KERNEL:
		return empty >> meter->has_advanced; // After that, only the way into the stop is left.
	default:
		return 0;
	}
}

static void divide_off_cpu(struct meter *meter, struct interval interval, uint64_t off)
{
	if (!meter->ring)
		meter->channels[CHANNEL_UNDIVIDED] += off;
	else if (interval.switches)
		switch_records_divide(
			switch_records_of(switch_ring_page(meter->ring), (uint64_t)getpagesize(), meter->ring_seen),
			interval.first_switch, off, meter->channels);
}

static void add_interval(struct meter *meter, struct interval interval, const uint64_t *deltas, bool trapped)
{
	uint64_t duration = excess(excess(interval.end, interval.start),
				   cost_for(meter)->medians[CHANNEL_TIME] >> meter->has_advanced);
	bool stayed_on_cpu = meter->ring && !interval.switches && !meter->waiting;
	uint64_t off = 0;
	meter->channels[CHANNEL_TIME] += duration;
	meter->switches += interval.switches;
	for (size_t i = FIRST_EVENT_CHANNEL; i < meter->calibration->channel_count; i++) {
		enum nature nature = meter->calibration->natures[i];
		size_t times = meter->calibration->times[i];
		uint64_t net = excess(deltas[i], overhead_of(meter, i, trapped));
		meter->is_idle[i] = times && deltas[times] && !deltas[times + 1];
		if (nature == NATURE_INSTRUCTIONS || nature == NATURE_BRANCHES)
			net = take_work(meter, i, deltas[i], trapped);
		else if (nature == NATURE_CLOCK)
			net = stayed_on_cpu ? duration : LESSER(net, duration);
		else if (nature == NATURE_SWITCHES)
			net = interval.switches;
		else if (nature == NATURE_MIGRATIONS)
			net = excess(net, interval.moved_at_start);
		off = nature == NATURE_CLOCK && !meter->missing[i] ? duration - net : off;
		meter->channels[i] += net;
		meter->has_counted |= nature == NATURE_INSTRUCTIONS && net;
	}
	divide_off_cpu(meter, interval, off);
	cost_for(meter)->intervals_since++;
}

static void end_interval(struct meter *meter, enum interval_end end, uint64_t time)
{
	const uint64_t *deltas = read_deltas(meter);
	struct interval interval = time_interval(meter, end, time);
	if (end == END_OF_EMPTY)
		calibration_add_sample(meter->calibration, cost_for(meter), excess(interval.end, interval.start),
				       deltas);
	else
		add_interval(meter, interval, deltas, end == END_AT_TRAP);
	for (size_t i = FIRST_EVENT_CHANNEL; i < meter->calibration->channel_count; i++)
		meter->raw[i] += deltas[i];
	uint64_t lost = excess(interval.end, meter->channels[CHANNEL_TIME]);
	meter->channels[CHANNEL_PROBE_TIME] = GREATER(meter->channels[CHANNEL_PROBE_TIME], lost);
}

void meter_stop(struct meter *meter, enum interval_end end, uint64_t time)
{
	bool was_running = meter->running;
	meter->running = false;
	if (!meter->counters)
		meter->channels[CHANNEL_TIME] = time;
	else if (was_running)
		end_interval(meter, end, time);
	if (!meter->counters || !was_running)
		meter_cancel_extra_work(meter);
}

struct reading meter_reading(const struct meter *meter)
{
	return (struct reading){ meter->channels, meter->missing };
}

void meter_add_events(struct meter *meter, uint64_t *channels, bool *missing)
{
	const struct calibration *calibration = meter->calibration;
	const uint64_t *deltas = meter->counters && meter->running ? read_deltas(meter) : NULL;
	for (size_t i = FIRST_EVENT_CHANNEL; i < calibration->channel_count; i++) {
		channels[i] += meter->channels[i];
		missing[i] |= meter->missing[i];
		if (deltas && calibration->natures[i] == NATURE_SWITCHES && meter->ring)
			channels[i] += (switch_ring_count(meter->ring) - meter->ring_seen) / 2;
		else if (deltas)
			channels[i] += deltas[i];
	}
}

void meter_count_trap(struct meter *meter)
{
	meter->channels[CHANNEL_TRAPS]++;
}

struct meter_advance meter_begin_advance(struct meter *meter)
{
	return (struct meter_advance){ meter->channels, meter->calibration->work };
}

void meter_end_advance(struct meter *meter, uint64_t time)
{
	meter->resumed_at = time;
	meter->has_advanced = true;
}

void meter_start_for_stops(struct meter *meter, struct switch_ring *ring, struct counters *counters)
{
	close_counters(meter);
	meter->ring = ring;
	meter->counters = counters;
	meter->switches = 0;
	meter_discard(meter);
}

struct stop_totals meter_stop_totals(const struct meter *meter)
{
	uint64_t now = clock_now();
	// Half of what an empty interval takes is the way out of a stop. The rest is subtracted at the next.
	return (struct stop_totals){ .time = excess(now, meter->channels[CHANNEL_TIME]) +
					     cost_for(meter)->medians[CHANNEL_TIME] / 2,
				     .switches = (meter->ring_seen + 1) / 2 - meter->switches,
				     .traps = meter->channels[CHANNEL_TRAPS],
				     .resumed_at = now,
				     .resume_record = meter->ring_seen };
}

uint64_t meter_raw_count(const struct meter *meter, size_t channel)
{
	return meter->raw[channel];
}

uint64_t meter_stop_count(const struct meter *meter, size_t channel)
{
	return meter->raw[channel] - meter->channels[channel] + (uint64_t)(int64_t)meter->owed[channel];
}

void meter_continue(struct meter *meter, const uint64_t *channels)
{
	memcpy(meter->channels, channels, meter->calibration->channel_count * sizeof *channels);
}
