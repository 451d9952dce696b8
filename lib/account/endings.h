// All that is done with an activation that ends, unless it is quiet and has no details.
#pragma once

#include "account/sums.h"

// For one that is quiet, has returned, and is neither skipped nor announced.
void endings_add_detailed(struct account_thread *thread, struct stack *stack, struct activation *activation);
// For any.
void endings_add(struct account_thread *thread, struct stack *stack, struct activation *activation, enum ending ending);

HOT_PATH void endings_add_value(struct account_thread *thread, struct region_sums *into, struct event_spread *spread,
				unsigned event, uint64_t value)
{
	if (UNLIKELY(value > spread->max)) {
		value = value < INT64_MAX ? value : INT64_MAX;
		spread->max = value;
	}
	if (UNLIKELY(!spread->values++ || value < spread->min))
		spread->min = value;
	sums_count_value(thread, into->region, event, value);
}

// The first call that has events is never usual, and so has made room for them and has marked them as counted.
HOT_PATH bool endings_is_usual(const struct account_thread *thread, const struct activation *activation)
{
	const struct event_sums *sums = activation->sums->events;
	return (activation->flags & (IS_EVENTFUL | IS_SKIPPED | HAS_MIGRATED | IS_READ)) == IS_EVENTFUL &&
	       thread->has_steady_events && !thread->is_never_quiet && sums && sums->slowest_call && !sums->migrated &&
	       (activation->node->events || !(activation->flags & BEGINS_NODE));
}

// What endings_add comes to for such a call, which has returned with every event counted all the time, and nothing else
// to keep. `counted` is the thread's `counted_events`, or 0 if that is not a constant.
HOT_PATH void endings_add_usual(struct account_thread *thread, const struct stack *stack,
				const struct activation *activation, size_t counted)
{
	const struct account_settings *settings = &thread->family->settings;
	const size_t count = counted ? FIRST_EVENT_CHANNEL + counted : settings->channel_count;
	const size_t events = counted ? counted + 1 : settings->event_count;
	struct region_sums *into = activation->sums;
	struct event_sums *sums = into->events;
	uint64_t time = sums_add_call(thread, stack, activation), *totals = thread->scratch;
	if (activation->flags & BEGINS_NODE) {
#pragma GCC unroll 4
		for (size_t i = FIRST_EVENT_CHANNEL; i < count; i++)
			activation->node->events[i] += stack->counts[i] - activation->starts[i];
	}
	if (activation->depth)
		return;
	sums->outermost++;
	event_totals(sums)[CHANNEL_TIME] += totals[CHANNEL_TIME] = time;
	event_totals(sums)[CHANNEL_PROBE_TIME] += stack->wall - activation->wall - time;
#pragma GCC unroll 8
	for (size_t i = CHANNEL_TRAPS; i < count; i++)
		event_totals(sums)[i] += totals[i] =
			stack->counts[i] - activation->starts[i] + (!counted && settings->is_clock[i] ? time : 0);
	struct event_spread *spreads = (struct event_spread *)(sums->words + 2 * count);
	if (time > spreads->max)
		sums->slowest_call = activation->number;
	endings_add_value(thread, into, spreads, 0, time);
#pragma GCC unroll 4
	for (unsigned i = 1; i < events; i++)
		endings_add_value(thread, into, &spreads[i], i,
				  totals[counted ? FIRST_EVENT_CHANNEL + i - 1 : settings->events[i].count]);
}
