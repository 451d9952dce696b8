// The open activations. Private to lib/account.
#pragma once

#include "account/nesting.h"

#include <string.h>
#include <sys/queue.h>

enum { SHALLOW = 48 };

struct activation {
	TAILQ_ENTRY(activation) on_thread;
	struct action action; // The one that opened it.
	uint64_t frame;
	uint64_t return_address; // 0 unless it is awaited.
	uint64_t crossing;	 // The serial number of the one that opened it.
	uint64_t thread_serial;	 // Of the thread that opened it.
	uint64_t number;
	uint64_t calls; // 0 for the second half of a split function; many after a loop of tail calls.
	unsigned depth, doubts;
	uint32_t node;
	bool begins_node; // And is no recursive call within it.
	bool repeating;
	bool cleaning_up;	  // An exception has landed in this inlined copy, and is yet to be caught.
	struct activation *outer; // The innermost other of its region on this stack.
	uint64_t counts[];	  // The channels at its start, and then its `self` by channel.
};
TAILQ_HEAD(activation_list, activation);

struct stack {
	struct activation **open; // array, outermost first
	struct {
		uint32_t key;
		struct activation *value;
	} * innermost; // map, by region
	struct account_thread *thread;
};

// The threads of an address space.
struct family {
	size_t members;
	struct {
		uint64_t key;
		struct stack *value;
	} * stacks;			// map: those that no thread owns, while they have something open
	struct account_thread *orphans; // Holds the stacks whose last thread has ended.
};

struct summary {
	uint32_t *regions;    // array
	int64_t *activations; // array: how many each has
	int64_t skipped;
	uint64_t set, state;
};

struct account_thread {
	struct account *account;
	struct family *family;
	uint64_t serial;
	int pid, tid;
	struct activation_list open; // In the order of entry.
	struct stack own;
	struct stack frameless; // Thread-bound ranges.
	uint64_t current_stack;
	struct summary summary;
	const bool *missing;
	uint64_t last[]; // The channels at the latest crossing.
};

struct account {
	struct account_options options;
	struct statistics *statistics;
	struct nesting *nesting;
	uint64_t crossings, threads;
	struct {
		uint64_t key;
		uint64_t value;
	} * awaited; // map: how many activations will return to an address
	uint64_t *totals;
	struct activation *spare; // A list through `outer`, for reuse.
};

// `change` is 1 for an activation that the thread gains, and -1 for one that it loses.
void summary_change(struct account_thread *thread, const struct activation *activation, int change);

static inline struct activation *innermost_of(const struct stack *stack, uint32_t region)
{
	__typeof__(*stack->innermost) *map = stack->innermost;
	if (arrlen(stack->open) > SHALLOW)
		return hmget(map, region);
	for (size_t i = arrlenu(stack->open); i--;)
		if (stack->open[i]->action.region == region)
			return stack->open[i];
	return NULL;
}

// Of the activation that a new one on `stack` lies inside.
static inline uint32_t enclosing_node(const struct stack *stack)
{
	const struct activation *top = arrlen(stack->open) ? arrlast(stack->open) : NULL;
	struct activation *const *ranges = stack->thread->frameless.open;
	if (arrlen(ranges) && (!top || arrlast(ranges)->crossing > top->crossing))
		top = arrlast(ranges);
	return top ? top->node : ROOT_NODE;
}

static inline uint64_t *self_of(const struct account *account, struct activation *activation)
{
	return activation->counts + account->options.channel_count;
}

// Gives what was counted since the last crossing to the latest activation, and to those that share its body.
static inline void advance(struct account_thread *thread, struct reading reading)
{
	size_t channels = thread->account->options.channel_count;
	struct activation *latest = TAILQ_LAST(&thread->open, activation_list);
	for (struct activation *each = latest;
	     each && each->crossing == latest->crossing && each->action.scope == latest->action.scope;
	     each = TAILQ_PREV(each, activation_list, on_thread))
		for (size_t i = 0; i < channels; i++)
			self_of(thread->account, each)[i] += reading.channels[i] - thread->last[i];
	memcpy(thread->last, reading.channels, channels * sizeof(uint64_t));
	thread->missing = reading.missing;
}
