// The crossings of a thread whose events are counted in software, and so change between any two. These are what
// account_cross comes to where the thread is on the stack of its latest crossing, has not stopped since, and arrives
// plainly. `channels` are those of its reading, and `events` is its `counted_events`, which is best a constant.
#pragma once

#include "account/summary.h"
#include "account/threads.h"

// A call that has had no crossing inside it, and so needs no activation.
struct innermost_call {
	struct region_sums *sums;
	uint64_t time;
	const uint64_t *changes; // By channel.
	bool shared_thread;
};

HOT_PATH bool counted_may_pass(const struct account_thread *thread, uint64_t time)
{
	return !thread->is_never_quiet && account_passes_in_place(thread, time);
}

// Only the events' channels can have changed, and some nearly always has. One of the functions below follows, or
// account_apply. `inner` is NULL, or a call that has ended the interval and gets its share of the selves.
HOT_PATH void counted_pass(struct account_thread *thread, const uint64_t *channels, const struct innermost_call *inner,
			   size_t events)
{
	const size_t count = FIRST_EVENT_CHANNEL + events;
	struct stack *stack = thread->current;
	struct activation *top = stack->top;
	uint64_t *selves = thread->scratch, *counts = thread->counts;
	if (UNLIKELY(!(top->flags & IS_EVENTFUL) && top != stack->base))
		account_mark_eventful(&thread->family->settings, stack, false);
	if (thread->self != &thread->unclaimed)
		selves =
			(LIKELY(top->sums->events) ? top->sums->events : sums_events(thread, top->sums))->words + count;
#pragma GCC unroll 4
	for (size_t i = FIRST_EVENT_CHANNEL; i < count; i++) {
		uint64_t now = channels[i], change = now - counts[i];
		stack->counts[count + i] = counts[i] = now;
		stack->counts[i] += change;
		selves[i] += change - (inner ? inner->changes[i] : 0);
	}
	stack->epoch = ++thread->epoch;
	if (stack->id)
		stack->delay_seen = __atomic_load_n(&thread->family->settings.run->delay, __ATOMIC_RELAXED);
	account_pass_time(thread, channels[CHANNEL_TIME] - thread->time,
			  channels[CHANNEL_TIME] + channels[CHANNEL_PROBE_TIME]);
	if (inner)
		*thread->self -= inner->time;
}

// The sums of a region that is not open, if its next call can be such a one. It is then a usual one for endings_add.
HOT_PATH struct region_sums *counted_sums_for_innermost(const struct account_thread *thread, uint32_t region)
{
	struct region_sums *sums = LIKELY(region < thread->sums_count) ? thread->sums[region] : NULL;
	return sums && sums->number < sums->share_at && sums->parent == thread->current->top->node &&
			       sums->node != sums->parent && sums->node->events && sums->events &&
			       sums->events->slowest_call && !sums->events->migrated
		       ? sums
		       : NULL;
}

// What counted_enter and counted_return come to for it.
HOT_PATH void counted_add_innermost(struct account_thread *thread, const struct innermost_call *call, size_t events)
{
	const size_t count = FIRST_EVENT_CHANNEL + events;
	struct region_sums *into = call->sums;
	struct event_sums *sums = into->events;
	struct event_spread *spreads = (struct event_spread *)(sums->words + 2 * count);
	struct call_node *node = into->node;
	uint64_t time = call->time, *node_events = node->events;
	thread->crossings++;
	into->number++;
	into->calls++;
	into->crossings++;
	into->doubts |= call->shared_thread ? DOUBT_SUSPENDED : 0;
	into->self += time;
	into->wall += time;
	node->calls++;
	node->time += time;
	sums->outermost++;
	sums->words[CHANNEL_TIME] += time;
	if (UNLIKELY(time > spreads->max))
		sums->slowest_call = into->number;
	endings_add_value(thread, into, spreads, 0, time);
#pragma GCC unroll 4
	for (unsigned i = 1; i <= events; i++) {
		size_t channel = FIRST_EVENT_CHANNEL + i - 1;
		uint64_t change = call->changes[channel];
		sums->words[channel] += change;
		sums->words[count + channel] += change;
		node_events[channel] += change;
		endings_add_value(thread, into, &spreads[i], i, change);
	}
}

// Most activations are of interest to the summary alone.
HOT_PATH void counted_observe(struct summary *summary, const struct stack *stack, const struct activation *activation,
			      int change)
{
	if (UNLIKELY(stack->id | activation->return_address))
		host_observe(stack, activation, change);
	else
		summary_change(summary, activation, change);
}

// For a site whose one action is a plain entry, in a frame below the top's.
HOT_PATH void counted_enter(struct account_thread *thread, struct summary *summary, const struct crossing *crossing,
			    size_t events)
{
	struct stack *stack = thread->current;
	struct activation *top = activation_begin_unobserved(thread, stack, crossing->actions, crossing, true);
	__builtin_memcpy(top->starts + CHANNEL_TRAPS, stack->counts + CHANNEL_TRAPS,
			 (FIRST_EVENT_CHANNEL - CHANNEL_TRAPS) * sizeof *top->starts);
#pragma GCC unroll 4
	for (size_t i = FIRST_EVENT_CHANNEL; i < FIRST_EVENT_CHANNEL + events; i++)
		top->starts[i] = stack->counts[i];
	top->flags |= IS_EVENTFUL;
	counted_observe(summary, stack, top, 1);
	account_finish_crossing(thread, top);
}

// For a site whose one action is a return, in a frame that is not above the top's. After tail calls that has several
// activations.
HOT_PATH void counted_return(struct account_thread *thread, struct summary *summary, uint64_t frame, size_t events)
{
	struct stack *stack = thread->current;
	for (struct activation *top = stack->top; top->frame == frame && top != stack->base; top = stack->top) {
		struct activation **link = innermost_link(thread, stack, top->sums);
		if (UNLIKELY(*link != top || !endings_is_usual(thread, top))) {
			activation_end(thread, stack, top, ENDING_RETURNED);
			continue;
		}
		endings_add_usual(thread, stack, top, events);
		counted_observe(summary, stack, top, -1);
		activation_unlist(link, top);
		stack->top = top->below;
	}
	account_finish_crossing(thread, stack->top);
}
