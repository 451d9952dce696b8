// A thread's way through its crossings: its clock, the stack that it is on, and which region gets `self`.
#pragma once

#include "account/activations.h"

// An interval at least this long may have been spent waiting for another thread.
enum { LONG_INTERVAL = 50 * 1000 };

// `thread` is zeroed but for its host, or is one that has been collected. `serial` is unique in the run, and not 0.
void account_thread_init(struct account_thread *thread, struct account_family *family, uint64_t serial);
// It is made if it is new.
struct stack *account_stack(struct account_thread *thread, uint64_t id);
void account_cross(struct account_thread *thread, const struct crossing *crossing);
// Ends all that is open on the stack, at the thread's latest reading.
void account_end_stack(struct account_thread *thread, struct stack *stack);
void account_advance(struct account_thread *thread, struct reading reading);
// The most recent activation on the thread's other stacks.
void account_find_rival(struct account_thread *thread);
// Tells the other threads of time that this one has lost to probes.
void account_share_delay(struct account_thread *thread, uint64_t time);

// Gives the activations that lack them their `starts`, before the stack's counts change.
void account_mark_eventful(const struct account_settings *settings, const struct stack *stack, bool was_suspended);

// For a crossing on the stack of the thread's latest: whether the interval is short, and one activation gets `self`.
HOT_PATH bool account_passes_in_place(const struct account_thread *thread, uint64_t time)
{
	const struct stack *stack = thread->current;
	return stack->epoch == thread->epoch && thread->wall && !thread->rival_crossing && !thread->has_twins &&
	       thread->latest == stack->top && time - thread->time < LONG_INTERVAL;
}

// A quiet crossing is one on the stack of the thread's latest, which arrives plainly after a short interval with no
// event. It is account_pass_time, and then one of the four functions after that, which need no reading.
void account_credit_twins(struct account_thread *thread, uint64_t time);
void account_choose_latest(struct account_thread *thread);

HOT_PATH void account_pass_time(struct account_thread *thread, uint64_t time, uint64_t wall)
{
	struct stack *stack = thread->current;
	*thread->self += time;
	if (UNLIKELY(thread->has_twins))
		account_credit_twins(thread, time);
	thread->time += time;
	thread->wall = stack->wall = wall;
	thread->crossings++;
	stack->time += time; // Last, so that it is still in a register for the call that ends.
}

void account_apply(struct account_thread *thread, const struct crossing *crossing);

HOT_PATH void account_finish_crossing(struct account_thread *thread, struct activation *top)
{
	thread->latest = top;
	thread->self = top->self;
	if (UNLIKELY(thread->rival_crossing | thread->has_twins | (top->flags & IS_TWIN)))
		account_choose_latest(thread);
}

// For a site whose one action is a plain entry, as activation_begin has it. False if account_apply must do it.
HOT_PATH bool account_enter(struct account_thread *thread, const struct crossing *crossing)
{
	struct stack *stack = thread->current;
	if (UNLIKELY(stack->top->frame <= crossing->frame))
		return false;
	activation_begin(thread, stack, crossing->actions, crossing, true);
	account_finish_crossing(thread, stack->top);
	return true;
}

// For a site whose one action is a return. False if account_apply must do it.
HOT_PATH bool account_return(struct account_thread *thread, uint64_t frame)
{
	struct stack *stack = thread->current;
	if (UNLIKELY(stack->top->frame != frame || stack->top->below->frame <= frame))
		return false;
	activation_return(thread, stack);
	account_finish_crossing(thread, stack->top);
	return true;
}

// For a return address that is no site, where calls that ended in a tail call come back. False if account_apply must do
// the rest.
HOT_PATH bool account_resume(struct account_thread *thread, uint64_t sp, uint64_t address)
{
	struct stack *stack = thread->current;
	while (stack->top->frame == sp && stack->top->return_address == address)
		activation_return(thread, stack);
	if (UNLIKELY(stack->top->frame <= sp))
		return false;
	account_finish_crossing(thread, stack->top);
	return true;
}
