// The open activations of one stack: which a crossing opens, and which it ends and how.
#pragma once

#include "account/details.h"
#include "account/endings.h"
#include "account/host.h"
#include "account/sampled_calls.h"
#include "account/sums.h"

void activation_add_spare(struct account_thread *thread, struct activation *top);
// For one that is not the top, or is not quiet, or did not return.
void activation_end(struct account_thread *thread, struct stack *stack, struct activation *activation,
		    enum ending ending);
// Points it at the thread's sums and tree, once all below it are.
void activation_rebind(struct account_thread *thread, struct activation *activation);
// Ends those whose frames are gone.
void activations_unwind(struct account_thread *thread, struct stack *stack, const struct crossing *crossing);
void activations_note_landing(const struct stack *stack, const struct crossing *crossing);
void activations_apply(struct account_thread *thread, struct stack *stack, const struct action *action,
		       const struct crossing *crossing);

// The link to the innermost activation of a region, or the end of its chain.
HOT_PATH struct activation **innermost_link(const struct account_thread *thread, struct stack *stack,
					    struct region_sums *sums)
{
	if (LIKELY(stack == thread->own))
		return &sums->innermost;
	struct activation **link = &stack->innermost[sums->region % STACK_BUCKETS];
	while (*link && (*link)->action.region != sums->region)
		link = &(*link)->next_in_bucket;
	return link;
}

// Makes the spare above the top the innermost of its region, and returns it. It is open once it is the top.
HOT_PATH struct activation *activation_take_spare(struct account_thread *thread, struct stack *stack,
						  struct region_sums *sums)
{
	if (UNLIKELY(!stack->top->above))
		activation_add_spare(thread, stack->top);
	struct activation *activation = stack->top->above, **link = innermost_link(thread, stack, sums);
	activation->sums = sums;
	activation->outer = *link;
	activation->next_in_bucket = *link ? (*link)->next_in_bucket : NULL;
	return *link = activation;
}

// Returns the flags that it then has.
HOT_PATH unsigned activation_place(struct account_thread *thread, struct activation *activation,
				   struct call_node *parent, bool is_skipped)
{
	struct region_sums *sums = activation->sums;
	if (UNLIKELY(is_skipped)) {
		activation->self = &thread->unclaimed;
		activation->node = parent;
		return IS_SKIPPED;
	}
	if (UNLIKELY(sums->parent != parent))
		sums_find_node(thread, sums, parent);
	activation->self = &sums->self;
	activation->node = sums->node;
	return sums->node != parent ? BEGINS_NODE : 0;
}

// Of the activation that a new one on `stack` lies inside.
HOT_PATH struct call_node *enclosing_node(const struct account_thread *thread, const struct stack *stack)
{
	const struct activation *top = stack->top;
	if (UNLIKELY(thread->rival_crossing) && thread->frameless->top->crossing > top->crossing)
		top = thread->frameless->top;
	return top->node;
}

// `is_plain`: the action is the only one of its site, and is neither approximate, nor a part, nor a variant.
HOT_PATH struct activation *activation_begin_unobserved(struct account_thread *thread, struct stack *stack,
							const struct action *action, const struct crossing *crossing,
							bool is_plain)
{
	struct region_sums *sums = sums_of(thread, action->region);
	struct activation *top = stack->top, *activation = activation_take_spare(thread, stack, sums),
			  *outer = activation->outer;
	bool continues = !is_plain && outer &&
			 ((action->is_part && !outer->action.is_part) ||
			  (outer->action.variant && outer->action.variant < action->variant));
	bool is_skipped = false, is_read = false;
	if (UNLIKELY(outer)) {
		activation->number = outer->number;
		activation->depth = outer->depth + 1;
		is_skipped = outer->flags & IS_SKIPPED;
	} else {
		if (UNLIKELY(++sums->number > sums->share_at)) {
			is_read = sums_share_number(thread, sums);
			is_skipped = sums->number <= thread->family->settings.skip;
		}
		activation->number = sums->number;
		activation->depth = 0;
	}
	activation->action = *action;
	activation->frame = crossing->frame;
	activation->return_address = action->awaits_return ? crossing->return_address : 0;
	activation->crossing = thread->crossings;
	activation->calls = !continues;
	activation->time = stack->time;
	activation->wall = stack->wall;
	unsigned doubts = crossing->shared_thread ? DOUBT_SUSPENDED : 0;
	unsigned flags = activation_place(thread, activation, enclosing_node(thread, stack), is_skipped);
	if (!is_plain) {
		doubts |= (action->approximate ? DOUBT_MIXED : 0U) |
			  (action->is_part && !continues && !crossing->shared_thread ? DOUBT_HEAD_UNSEEN : 0U);
		flags |= top->crossing == thread->crossings && top->action.scope == action->scope ? IS_TWIN : 0U;
	}
	activation->doubts = (uint8_t)doubts;
	activation->flags = (uint8_t)flags;
	if (UNLIKELY(is_read))
		sampled_calls_begin(thread, activation);
	if (crossing->has_trapped && !outer && !is_skipped)
		event_totals(sums_events(thread, sums))[CHANNEL_TRAPS]++;
	if (UNLIKELY(thread->details_at))
		details_begin(thread, stack, activation);
	return stack->top = activation;
}

HOT_PATH void activation_begin(struct account_thread *thread, struct stack *stack, const struct action *action,
			       const struct crossing *crossing, bool is_plain)
{
	host_observe(stack, activation_begin_unobserved(thread, stack, action, crossing, is_plain), 1);
}

// For the innermost of its region, which `link` leads to.
HOT_PATH void activation_unlist(struct activation **link, const struct activation *activation)
{
	if (UNLIKELY(activation->outer))
		activation->outer->next_in_bucket = activation->next_in_bucket;
	*link = activation->outer ? activation->outer : activation->next_in_bucket;
}

HOT_PATH void activation_return(struct account_thread *thread, struct stack *stack)
{
	struct activation *top = stack->top, **link = innermost_link(thread, stack, top->sums);
	if (UNLIKELY(top->flags & (IS_EVENTFUL | IS_SKIPPED | IS_READ) || thread->announces || thread->is_never_quiet ||
		     *link != top)) {
		activation_end(thread, stack, top, ENDING_RETURNED);
		return;
	}
	if (UNLIKELY(thread->details_at))
		endings_add_detailed(thread, stack, top);
	else
		sums_add_quiet(thread, stack, top);
	host_observe(stack, top, -1);
	activation_unlist(link, top);
	stack->top = top->below;
}
