#include "account/statistics.h"

#include "account/run_details.h"
#include "account/slowest.h"
#include "base/clock.h"
#include "base/text.h"
#include "profile/profile.h"

struct statistics *statistics_create(struct record_reader reader)
{
	struct statistics *statistics = NEW(struct statistics);
	*statistics = (struct statistics){ .settings = reader.settings,
					   .reader = reader,
					   .nesting = nesting_create(reader.settings) };
	return statistics;
}

static void release_region(const struct statistics *statistics, struct region_statistics *region)
{
	for (size_t i = 0; region->events && i < statistics->settings->event_count; i++)
		histogram_release(&region->events[i].histogram);
	for (ptrdiff_t i = 0; i < hmlen(region->threads); i++)
		free(region->threads[i].events);
	for (ptrdiff_t i = 0; i < shlen(region->groups); i++) {
		release_region(statistics, region->groups[i].value);
		free(region->groups[i].value);
	}
	FOR_EACH(call, region->slowest)
		slow_call_release(call);
	arrfree(region->slowest);
	shfree(region->groups);
	hmfree(region->threads);
	free(region->events);
}

void statistics_destroy(struct statistics *statistics)
{
	FOR_EACH(region, statistics->regions)
		release_region(statistics, region);
	arrfree(statistics->by_key);
	for (ptrdiff_t i = 0; i < hmlen(statistics->thread_names); i++)
		free(statistics->thread_names[i].value);
	hmfree(statistics->thread_names);
	arrfree(statistics->regions);
	nesting_destroy(statistics->nesting);
	free(statistics);
}

struct region_statistics *statistics_region(struct statistics *statistics, uint32_t index)
{
	while (arrlenu(statistics->regions) <= index)
		arrput(statistics->regions, (struct region_statistics){ 0 });
	struct region_statistics *region = &statistics->regions[index];
	if (!region->events)
		region->events = allocate(statistics->settings->event_count, sizeof *region->events);
	return region;
}

struct region_statistics *statistics_group(struct statistics *statistics, uint32_t index, const char *key)
{
	struct region_statistics *region = statistics_region(statistics, index);
	if (!region->groups)
		sh_new_strdup(region->groups);
	if (shgeti(region->groups, key) < 0 &&
	    shlen(region->groups) - (shgeti(region->groups, OTHER_KEYS_NAME) >= 0) >= MOST_GROUPS)
		key = OTHER_KEYS_NAME;
	if (shgeti(region->groups, key) < 0) {
		struct region_statistics *group = NEW(struct region_statistics);
		group->events = allocate(statistics->settings->event_count, sizeof *group->events);
		shput(region->groups, key, group);
	}
	return shget(region->groups, key);
}

static bool follows_time(const struct account_settings *settings, size_t event)
{
	return !event || settings->is_clock[settings->events[event].count];
}

static void sum_add(struct scaled_sum *into, struct scaled_sum more, uint64_t count)
{
	*into = (struct scaled_sum){ into->count + more.count + count, into->enabled + more.enabled,
				     into->running + more.running };
}

static void add_spread(struct event_statistics *into, uint64_t values, uint64_t min, uint64_t max)
{
	if (!values)
		return;
	into->min = into->values ? LESSER(into->min, min) : min;
	into->max = GREATER(into->max, max);
	into->values += values;
}

static void add_samples(const struct account_settings *settings, struct event_statistics *into,
			struct event_channels event, const struct region_sums *sums, struct event_sums *events)
{
	const struct call_samples *samples = event_samples(events, settings);
	struct scaled_sum latest = sum_of(samples->words + settings->channel_count, event);
	uint64_t calls = sums->quiet_calls + events->outermost, unread = excess(calls, samples->covered);
	sum_add(&into->total, sum_of(samples->words, event), 0);
	sum_add(&into->total,
		(struct scaled_sum){ unread * latest.count, unread * latest.enabled, unread * latest.running }, 0);
	into->samples.calls += calls;
	into->samples.covered += samples->read ? calls : 0;
	into->samples.read += LESSER(samples->read, calls);
	into->samples.gaps += samples->gaps;
	into->samples.placed += event_totals(events)[event.count];
}

static void add_events(const struct account_settings *settings, struct event_statistics *into,
		       const struct region_sums *sums, struct event_sums *events, const bool *missing)
{
	for (size_t i = 0; i < settings->event_count; i++) {
		struct event_channels event = settings->events[i];
		const struct event_spread *spread = &event_spreads(events, settings)[i];
		uint64_t rate = follows_time(settings, i);
		bool is_missing = i && missing[event.count];
		into[i].lost |= *(const uint8_t *)&spread->is_lost || (is_missing && sums->calls);
		if (is_missing)
			continue;
		into[i].counted |= *(const uint8_t *)&spread->is_counted || sums->quiet_calls;

		sum_add(&into[i].self, sum_of(event_selves(events, settings), event), rate * sums->self);
		add_spread(&into[i], spread->values, spread->min, spread->max);
		if (is_read_on_demand(settings, i)) {
			add_samples(settings, &into[i], event, sums, events);
			continue;
		}
		sum_add(&into[i].total, sum_of(event_totals(events), event), rate * sums->quiet_time);
		add_spread(&into[i], sums->quiet_calls, rate * sums->quiet_min, rate * sums->quiet_max);
	}
}

static struct thread_row *row_of(struct statistics *statistics, struct region_statistics *region,
				 struct thread_identity thread)
{
	if (hmgeti(region->threads, thread.serial) < 0) {
		struct thread_row row = { .key = thread.serial, .pid = thread.pid, .tid = thread.tid };
		row.events = allocate(statistics->settings->event_count, sizeof *row.events);
		hmputs(region->threads, row);
		if (hmgeti(statistics->thread_names, thread.serial) < 0)
			hmput(statistics->thread_names, thread.serial, NULL);
	}
	return hmgetp(region->threads, thread.serial);
}

static void note_slowest(struct region_statistics *region, uint64_t time, uint64_t call, int tid, uint64_t *longest)
{
	if (!call || (region->slowest_call && time <= *longest))
		return;
	*longest = time;
	region->slowest_call = call;
	region->slowest_tid = tid;
}

void statistics_add(struct statistics *statistics, struct region_statistics *region, struct thread_identity thread,
		    const struct region_sums *sums, struct event_sums *events, const bool *missing)
{
	const struct account_settings *settings = statistics->settings;
	const uint64_t *totals = event_totals(events);
	uint64_t outermost = sums->quiet_calls + events->outermost, longest = region->events->max;
	region->calls += sums->calls;
	region->outermost += outermost;
	region->unwound += events->unwound;
	region->unfinished += events->unfinished;
	region->migrated += events->migrated;
	region->skipped += events->skipped;
	region->doubts |= sums->doubts;
	region->probe_time += excess(sums->wall, sums->quiet_time + totals[CHANNEL_TIME]);
	region->crossings += sums->crossings;
	region->traps += totals[CHANNEL_TRAPS];
	region->delay += totals[CHANNEL_DELAY];
	region->preempted += totals[CHANNEL_PREEMPTED];
	region->undivided += totals[CHANNEL_UNDIVIDED];
	note_slowest(region, sums->quiet_max, sums->slowest_call, thread.tid, &longest);
	note_slowest(region, event_spreads(events, settings)->max, events->slowest_call, thread.tid, &longest);
	add_events(settings, region->events, sums, events, missing);
	statistics->longest = GREATER(statistics->longest, region->events->total.count);
	if (!statistics->reader.options->per_thread || sums->region >= FIRST_GROUP ||
	    (!sums->calls && !sums->self && !outermost))
		return;
	struct thread_row *row = row_of(statistics, region, thread);
	row->calls += sums->calls;
	row->outermost += outermost;
	add_events(settings, row->events, sums, events, missing);
}

void statistics_add_slow_call(struct statistics *statistics, struct thread_identity thread, struct kept_call *kept,
			      const bool *missing)
{
	const struct call_record *record = kept_record(kept);
	struct region_statistics *region = statistics_region(statistics, record->region);
	size_t wanted = statistics->settings->details.slowest, at = arrlenu(region->slowest);
	while (at && region->slowest[at - 1].totals[0] < (double)record->totals[CHANNEL_TIME])
		at--;
	if (at == wanted)
		return;
	struct slow_call call = record_read_kept(statistics->reader, kept, missing);
	call.pid = thread.pid;
	call.tid = thread.tid;
	INSERT(region->slowest, at, call);
	if (arrlenu(region->slowest) > wanted) {
		slow_call_release(&arrlast(region->slowest));
		(void)arrpop(region->slowest);
	}
	if (arrlenu(region->slowest) == wanted)
		slowest_raise_bar(statistics->settings, record->region, (uint64_t)arrlast(region->slowest).totals[0]);
}

void statistics_add_values(const struct statistics *statistics, struct region_statistics *region, unsigned event,
			   uint64_t value, uint64_t count)
{
	const struct account_settings *settings = statistics->settings;
	struct event_statistics *events = region->events;
	for (size_t i = 0; i < settings->event_count; i++)
		if (i == event || (event == QUIET_EVENT && !is_read_on_demand(settings, i)))
			histogram_add(&events[i].histogram, i == event || follows_time(settings, i) ? value : 0, count);
}

void statistics_name_thread(struct statistics *statistics, uint64_t thread_serial, const char *name)
{
	ptrdiff_t known = hmgeti(statistics->thread_names, thread_serial);
	if (known >= 0)
		statistics->thread_names[known].value = text_copy(name);
}
