#include "meter/records.h"

#include "base/clock.h"
#include "meter/meter_state.h"

#include <math.h>

bool meter_adopt_switches(struct meter *meter, int fd)
{
	int errnum;
	struct switch_ring *ring = fd >= 0 ? switch_ring_map(fd, &errnum) : NULL;
	if (!ring)
		return false;
	switch_ring_close(meter->ring);
	meter->ring = ring;
	meter_discard(meter);
	return true;
}

uint32_t meter_switch_limit(const struct meter *meter)
{
	return (uint32_t)((meter->ring_seen + 2) * SWITCH_RECORD_SIZE);
}

const size_t *meter_clock_channels(const struct meter *meter)
{
	return meter->calibration->clocks;
}

uint64_t meter_raw_count(const struct meter *meter, size_t event)
{
	return meter->raw[FIRST_EVENT_CHANNEL + event];
}

void meter_add_count(struct meter *meter, size_t event, uint64_t count, bool is_programs)
{
	meter->raw[FIRST_EVENT_CHANNEL + event] += count;
	meter->channels[FIRST_EVENT_CHANNEL + event] += is_programs ? count : 0;
}

void meter_adopt_core(struct meter *meter, const struct counter_group *group, int *fds)
{
	counters_adopt(meter->counters, group, fds);
	meter->core_times = FIRST_EVENT_CHANNEL + group->times;
	meter_discard(meter);
}

uint64_t meter_idle_time(const struct meter *meter)
{
	return meter->core_times ? meter->raw[meter->core_times] - meter->raw[meter->core_times + 1] : 0;
}

// What the probe has added to a count when the stub reads it, and what it adds afterwards.
static void split_cost(const struct meter *meter, struct core_record record, size_t member, size_t channel,
		       double *before, double *after)
{
	enum nature nature = meter->calibration->natures[channel];
	double whole = record.costs->means[member];
	*before = whole / 2;
	if (nature == NATURE_INSTRUCTIONS) {
		whole = record.whole.instructions;
		*before = record.lead.instructions + (int)member * record.costs->read_instructions +
			  meter->calibration->counts_reading;
	} else if (nature == NATURE_BRANCHES) {
		whole = record.whole.branches;
		*before = record.lead.branches;
	}
	*after = whole - *before;
	if (nature == NATURE_KERNEL && !meter->has_record) // The way out of the stop.
		*before += (double)cost_for(meter)->medians[channel] / 2;
}

// Nothing but the stub has run since the resume, which shows whether the instruction that reads a counter is in it.
static void learn_reading(struct calibration *calibration, double counted, double *before, double *after)
{
	double without = *before - calibration->counts_reading;
	if (counted != without && counted != without + 1)
		return;
	calibration->counts_reading = counted > without;
	*after += *before - counted;
	*before = counted;
}

bool meter_take_core_record(struct meter *meter, struct core_record record)
{
	for (size_t i = 0; i < arrlenu(record.group->members); i++) {
		size_t channel = FIRST_EVENT_CHANNEL + record.group->members[i];
		uint64_t count = (record.counts[i] - meter->raw[channel]) & record.costs->mask;
		double before, after, fraction;
		if (count > record.costs->mask / 2)
			return false;
		split_cost(meter, record, i, channel, &before, &after);
		if (record.follows_stop && meter->calibration->natures[channel] == NATURE_INSTRUCTIONS)
			learn_reading(meter->calibration, (double)count - meter->owed[channel], &before, &after);
		fraction = modf(fmax(meter->owed[channel] + before, 0), &before);
		meter->raw[channel] += count;
		uint64_t net = record.follows_stop ? 0 : excess(count, (uint64_t)before);
		meter->channels[channel] += net;
		meter->has_counted |= meter->calibration->natures[channel] == NATURE_INSTRUCTIONS && net;
		meter->owed[channel] = after + fraction;
	}
	return true;
}

// A stub stops at once after a switch, so the counter has gone little further than the record.
static uint64_t absence_by_counter(const struct meter *meter, uint64_t elapsed)
{
	const struct calibration *calibration = meter->calibration;
	if (arrlen(calibration->clocks) < 2)
		return 0;
	size_t clock = calibration->clocks[1];
	calibration->deltas[clock] = meter->raw[clock];
	counters_read(meter->counters, calibration->deltas + FIRST_EVENT_CHANNEL);
	return excess(elapsed, excess(calibration->deltas[clock], meter->raw[clock]));
}

// Counts the switches up to the record, and returns for how long the thread was off the CPU.
static uint64_t take_switches(struct meter *meter, const struct stub_record *record)
{
	uint64_t end = meter->ring_seen +
		       (uint32_t)(record->switch_head - meter->ring_seen * SWITCH_RECORD_SIZE) / SWITCH_RECORD_SIZE;
	uint64_t absence = 0, switches = 0;
	struct switch_record out, in;
	bool overwritten = false;
	end = LESSER(end, switch_ring_count(meter->ring));
	if (!meter->has_record && meter->ring_seen < end && switch_ring_record(meter->ring, meter->ring_seen++, &in))
		meter->resumed_at = in.time;
	for (; meter->ring_seen + 2 <= end; meter->ring_seen += 2, switches++) {
		bool known = switch_ring_record(meter->ring, meter->ring_seen, &out) &&
			     switch_ring_record(meter->ring, meter->ring_seen + 1, &in);
		if (known && out.time > record->time)
			break;
		absence += known ? excess(in.time, out.time) : 0;
		overwritten |= !known;
	}
	for (size_t i = 0; i < meter->calibration->channel_count && !record->follows_stop; i++)
		meter->channels[i] += meter->calibration->natures[i] == NATURE_SWITCHES ? switches : 0;
	return overwritten ? absence_by_counter(meter, excess(record->time, meter->resumed_at)) : absence;
}

static inline void advance(struct meter *meter, uint64_t time, uint64_t duration, uint64_t absence)
{
	const size_t *clocks = meter->calibration->clocks;
	for (size_t i = 1; i < arrlenu(clocks); i++) {
		meter->raw[clocks[i]] += excess(excess(time, meter->resumed_at), absence);
		meter->channels[clocks[i]] += excess(duration, absence);
	}
	// A stub records only while the group has had its counters all along, so both its times have run on alike.
	for (size_t i = 0; meter->core_times && i < 2; i++) {
		meter->raw[meter->core_times + i] += excess(duration, absence);
		meter->channels[meter->core_times + i] += excess(duration, absence);
	}
	uint64_t lost = excess(time, meter->channels[CHANNEL_TIME] += duration);
	meter->channels[CHANNEL_PROBE_TIME] = GREATER(meter->channels[CHANNEL_PROBE_TIME], lost);
	meter->resumed_at = time;
	meter->has_record = true;
}

void meter_take_record(struct meter *meter, const struct stub_record *record)
{
	bool switched = meter->ring && record->switch_head != (uint32_t)(meter->ring_seen * SWITCH_RECORD_SIZE);
	uint64_t cost = meter->has_record ? record->cost : cost_for(meter)->medians[CHANNEL_TIME] / 2;
	uint64_t absence = switched ? take_switches(meter, record) : 0;
	advance(meter, record->time, record->follows_stop ? 0 : excess(excess(record->time, meter->resumed_at), cost),
		absence);
}

void meter_advance(struct meter *meter, uint64_t time, uint64_t duration)
{
	advance(meter, time, duration, 0);
}
