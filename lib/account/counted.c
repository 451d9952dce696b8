#include "account/counted.h"

// Loops over so many are unrolled. A simulation has more.
enum { USUAL_EVENTS = 3 };

HOT_PATH bool may_pass(const struct account_thread *thread, const uint64_t *channels)
{
	return thread->counted_events && !thread->is_never_quiet && account_passes_in_place(thread, channels);
}

// Only the events' channels can have changed, and some nearly always has.
HOT_PATH void pass(struct account_thread *thread, const uint64_t *channels, size_t events)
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
		selves[i] += change;
	}
	stack->epoch = ++thread->epoch;
	if (stack->id)
		stack->delay_seen = __atomic_load_n(&thread->family->settings.run->delay, __ATOMIC_RELAXED);
	account_pass_time(thread, channels[CHANNEL_TIME] - thread->time,
			  channels[CHANNEL_TIME] + channels[CHANNEL_PROBE_TIME]);
}

HOT_PATH void enter(struct account_thread *thread, const uint64_t *channels, const struct counted_entry *entry,
		    size_t events)
{
	struct stack *stack = thread->current;
	pass(thread, channels, events);
	activation_begin(thread, stack, entry->action,
			 &(struct crossing){ .frame = entry->frame,
					     .return_address = entry->return_address,
					     .shared_thread = entry->shared_thread },
			 true);
	struct activation *top = stack->top;
	__builtin_memcpy(top->starts + CHANNEL_TRAPS, stack->counts + CHANNEL_TRAPS,
			 (FIRST_EVENT_CHANNEL - CHANNEL_TRAPS) * sizeof *top->starts);
#pragma GCC unroll 4
	for (size_t i = FIRST_EVENT_CHANNEL; i < FIRST_EVENT_CHANNEL + events; i++)
		top->starts[i] = stack->counts[i];
	top->flags |= IS_EVENTFUL;
	account_finish_crossing(thread, top);
}

bool counted_enter(struct account_thread *thread, const uint64_t *channels, const struct counted_entry *entry)
{
	if (UNLIKELY(!may_pass(thread, channels) || thread->current->top->frame <= entry->frame))
		return false;
	if (LIKELY(thread->counted_events == USUAL_EVENTS))
		enter(thread, channels, entry, USUAL_EVENTS);
	else
		enter(thread, channels, entry, thread->counted_events);
	return true;
}

// A frame has several activations after tail calls.
HOT_PATH void leave(struct account_thread *thread, const uint64_t *channels, uint64_t frame, size_t events)
{
	struct stack *stack = thread->current;
	pass(thread, channels, events);
	for (struct activation *top = stack->top; top->frame == frame; top = stack->top) {
		struct activation **link = innermost_link(thread, stack, top->sums);
		if (UNLIKELY(*link != top || !endings_is_usual(thread, top))) {
			activation_end(thread, stack, top, ENDING_RETURNED);
			continue;
		}
		endings_add_usual(thread, stack, top, events);
		host_observe(stack, top, -1);
		activation_unlist(link, top);
		stack->top = top->below;
	}
	account_finish_crossing(thread, stack->top);
}

bool counted_return(struct account_thread *thread, const uint64_t *channels, uint64_t frame)
{
	if (UNLIKELY(!may_pass(thread, channels) || thread->current->top->frame < frame || frame == UINT64_MAX))
		return false;
	if (LIKELY(thread->counted_events == USUAL_EVENTS))
		leave(thread, channels, frame, USUAL_EVENTS);
	else
		leave(thread, channels, frame, thread->counted_events);
	return true;
}

void counted_cross(struct account_thread *thread, const struct crossing *crossing)
{
	if (UNLIKELY(!may_pass(thread, crossing->reading.channels))) {
		account_cross(thread, crossing);
		return;
	}
	pass(thread, crossing->reading.channels, thread->counted_events);
	account_apply(thread, crossing);
}
