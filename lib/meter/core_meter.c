#include "meter/core_meter.h"

#include "base/clock.h"

// The kernel's times include the probes, and without the CPU's help are only as new as the latest switch. So they give
// the share of the interval for which a group ran, and no more.
static uint64_t running_time(const struct core_meter *meter, const struct core_interval *interval, size_t group,
			     uint64_t duration)
{
	uint64_t enabled = excess(interval->times->enabled[group], meter->times.enabled[group]),
		 running = excess(interval->times->running[group], meter->times.running[group]);
	if (!enabled)
		return interval->times->active >> group & 1 ? duration : 0;
	if (running >= enabled)
		return duration;
	for (; enabled >> 31; running >>= 1)
		enabled >>= 1;
	return (uint64_t)((unsigned __int128)duration * ((running << 32) / enabled) >> 32);
}

static int64_t work_for(const struct core_settings *settings, size_t counter, int instructions, int branches)
{
	return settings->instructions >> counter & 1 ? instructions : settings->branches >> counter & 1 ? branches : 0;
}

// In fine counts. It may be negative, but is summed without a sign, as the program can write over its parts.
static uint64_t overhead(const struct core_meter *meter, const struct core_settings *settings,
			 const struct core_interval *interval, size_t counter)
{
	const struct core_costs *costs = &settings->costs[interval->times->kind % MAX_CORE_KINDS];
	uint64_t whole = (uint64_t)work_for(settings, counter, interval->instructions, interval->branches) +
			 interval->stop_counts[counter] - meter->stop_counts[counter] + meter->stop_costs[counter];
	return (uint64_t)costs->between[counter] + (interval->reading->attempts - 1) * (uint64_t)costs->retry[counter] +
	       interval->quiet_crossings * (uint64_t)costs->quiet[counter] +
	       interval->slow_crossings * (uint64_t)costs->slow[counter] + (whole << FINE_BITS);
}

void core_meter_read(struct core_meter *meter, const struct core_settings *settings,
		     const struct core_interval *interval, uint64_t *channels)
{
	// A call that is too short for the clock must still have a weight.
	enum { LEAST_DURATION = 64 };
	uint64_t duration = interval->duration + LEAST_DURATION, running = 0;
	bool has_crossings = interval->quiet_crossings || interval->slow_crossings;
	for (size_t i = 0; i < settings->count; i++) {
		size_t group = settings->groups[i];
		if (settings->leaders[group] == i) {
			running = running_time(meter, interval, group, duration);
			channels[settings->times[group]] += duration;
			channels[settings->times[group] + 1] += running;
			meter->times.enabled[group] = interval->times->enabled[group];
			meter->times.running[group] = interval->times->running[group];
		}
		int64_t count = (int64_t)((interval->reading->counts[i] - meter->reading.counts[i]) & settings->mask);
		int64_t owed = (int64_t)((uint64_t)meter->owed[i] + overhead(meter, settings, interval, i));
		if (has_crossings && running < duration) // It has counted only its share of them.
			owed = (int64_t)((__int128)owed * (int64_t)((running << FINE_BITS) / duration) >> FINE_BITS);
		meter->owed[i] = owed & ((1 << FINE_BITS) - 1);
		if (count > owed >> FINE_BITS && (count || running))
			channels[settings->channels[i]] += (uint64_t)count - (uint64_t)(owed >> FINE_BITS);
		meter->reading.counts[i] = interval->reading->counts[i];
		meter->stop_counts[i] = interval->stop_counts[i];
	}
	meter->times.active = interval->times->active;
}

void core_meter_add_work(const struct core_meter *meter, const struct core_settings *settings, int instructions,
			 int branches, uint64_t *channels)
{
	for (uint32_t set = settings->instructions | settings->branches; set; set &= set - 1) {
		size_t counter = (size_t)__builtin_ctz(set);
		if (meter->times.active >> settings->groups[counter] & 1)
			channels[settings->channels[counter]] +=
				(uint64_t)work_for(settings, counter, instructions, branches);
	}
}
