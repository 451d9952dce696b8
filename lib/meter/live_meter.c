#include "meter/live_meter.h"

#include "meter/switch_records.h"

static struct switch_records records_of(const struct live_settings *settings, const struct live_sample *sample)
{
	return switch_records_of(sample->switch_page, settings->page_size,
				 sample->switch_head / sizeof(struct raw_switch));
}

// The ring overwrites its oldest records, and may do so a little more while it is read.
static bool has_record(struct switch_records ring, uint64_t index)
{
	return index < ring.count && ring.count - index < ring.capacity / 2;
}

// For how long the thread has been off the CPU since its latest reading. The records come in pairs, out and in.
static uint64_t take_switches(struct live_meter *meter, const struct live_settings *settings,
			      const struct live_sample *sample)
{
	struct switch_records ring = records_of(settings, sample);
	uint64_t first = meter->switch_head / sizeof(struct raw_switch), unpaired = (ring.count - first) % 2,
		 end = ring.count - unpaired;
	uint64_t off = unpaired ? excess(sample->stops->resumed_at, switch_time(ring, end)) : 0;
	if (end == first)
		return off;
	// The kernel updates the page whenever the thread gets a CPU, which does for records that have been lost.
	uint64_t mark = switch_time(ring, end - 1) - *(const volatile uint64_t *)&sample->switch_page->time_running;
	if (!has_record(ring, first) && (int64_t)(mark - meter->off_cpu_mark) > 0)
		off += mark - meter->off_cpu_mark;
	for (uint64_t i = first; has_record(ring, first) && i < end; i += 2)
		off += excess(switch_time(ring, i + 1), switch_time(ring, i));
	meter->off_cpu_mark = mark;
	return off;
}

static uint64_t take_stop_time(struct live_meter *meter, const struct live_settings *settings,
			       const struct live_sample *sample)
{
	const struct stop_totals *stops = sample->stops;
	uint64_t total = stops->time;
	if (sample->switch_page && has_record(records_of(settings, sample), stops->resume_record))
		total += excess(switch_time(records_of(settings, sample), stops->resume_record), stops->resumed_at);
	uint64_t taken = excess(total, meter->stop_time);
	meter->stop_time += taken;
	return taken;
}

static void add_to_set(struct live_meter *meter, uint64_t set, uint64_t amount)
{
	for (; set; set &= set - 1)
		meter->channels[__builtin_ctzll(set)] += amount;
}

static void note_sample(struct live_meter *meter, const struct live_sample *sample)
{
	meter->switch_head = sample->switch_head;
	meter->stop_switches = sample->stops->switches;
	for (size_t i = 0; i < MAX_FAULT_RINGS; i++)
		meter->fault_heads[i] = sample->fault_heads[i];
}

void live_meter_read(struct live_meter *meter, const struct live_settings *settings, const struct live_sample *sample,
		     uint64_t time)
{
	uint64_t stopped = take_stop_time(meter, settings, sample), traps = sample->stops->traps - meter->stop_traps;
	uint64_t lost = settings->keeps_stops && !traps ? 0 : stopped;
	uint64_t passed = live_meter_pass(meter, sample->fine, (int64_t)(lost << FINE_BITS));
	uint64_t off = sample->switch_page ? excess(take_switches(meter, settings, sample), lost) : 0;
	uint64_t switches = (sample->switch_head - meter->switch_head + sizeof(struct raw_switch)) /
			    (2 * sizeof(struct raw_switch));
	meter->on_cpu_lately = excess(passed, off);
	meter->off_cpu += passed - meter->on_cpu_lately;
	if (off)
		switch_records_divide(records_of(settings, sample), meter->switch_head / sizeof(struct raw_switch),
				      passed - meter->on_cpu_lately, meter->channels);
	time += passed;
	meter->channels[CHANNEL_TIME] = time;
	meter->channels[CHANNEL_PROBE_TIME] = excess(live_wall_time(&settings->clock, sample->fine), time);
	meter->channels[CHANNEL_TRAPS] += traps;
	meter->stop_traps += traps;
	for (uint64_t set = settings->clocks; set; set &= set - 1)
		meter->channels[__builtin_ctzll(set)] = time - meter->off_cpu;
	add_to_set(meter, settings->switches, excess(switches, sample->stops->switches - meter->stop_switches));
	for (size_t i = 0; i < settings->fault_count; i++)
		meter->channels[settings->fault_channels[i]] +=
			(sample->fault_heads[i] - meter->fault_heads[i]) / sizeof(struct raw_fault);
	note_sample(meter, sample);
}

void live_meter_skip(struct live_meter *meter, const struct live_settings *settings, const struct live_sample *sample)
{
	take_stop_time(meter, settings, sample);
	if (sample->switch_page)
		take_switches(meter, settings, sample);
	note_sample(meter, sample);
	meter->fine = sample->fine;
	meter->cost = settings->cost_after_skipping;
	meter->least_carry = live_least_carry(&settings->clock);
}
