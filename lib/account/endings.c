#include "account/endings.h"

#include "account/callers.h"
#include "account/details.h"
#include "account/host.h"
#include "account/inner_log.h"
#include "account/sampled_calls.h"
#include "account/slowest.h"

struct ended {
	struct stack *stack;
	struct activation *activation;
	enum ending ending;
	bool is_quiet, is_read;
	uint64_t *totals; // By channel.
	uint64_t gaps;
};

// Scaled, if the event took turns. False if it had no turn.
static bool estimate_count(const uint64_t *totals, struct event_channels event, uint64_t *out)
{
	uint64_t enabled = totals[event.enabled], running = totals[event.running];
	*out = totals[event.count];
	if (!event.running || event.unscaled || running >= enabled)
		return true;
	for (; enabled >> 31; running >>= 1)
		enabled >>= 1;
	if (running)
		*out = (uint64_t)(((unsigned __int128)*out * ((enabled << 32) / running) + (UINT64_C(1) << 31)) >> 32);
	return running;
}

static bool is_lost(const struct account_thread *thread, const struct activation *activation, size_t channel)
{
	return channel >= FIRST_EVENT_CHANNEL && (activation->flags & HAS_MIGRATED || thread->missing[channel]);
}

static void add_spreads(struct account_thread *thread, struct region_sums *into, const struct activation *activation,
			const uint64_t *totals)
{
	const struct account_settings *settings = &thread->family->settings;
	struct event_sums *sums = into->events;
	for (unsigned i = 0; i < settings->event_count; i++) {
		struct event_channels event = settings->events[i];
		struct event_spread *spread = &event_spreads(sums, settings)[i];
		bool lacks = is_lost(thread, activation, event.count);
		uint64_t value;
		spread->is_counted |= !lacks;
		spread->is_lost |= lacks || (event.unscaled && totals[event.running] < totals[event.enabled]);
		if (lacks || activation->depth || (is_read_on_demand(settings, i) && !(activation->flags & IS_READ)) ||
		    !estimate_count(totals, event, &value))
			continue;
		if (!i && (!spread->values || value > spread->max))
			sums->slowest_call = activation->number;
		endings_add_value(thread, into, spread, i, value);
	}
}

static void add_to_node(struct account_thread *thread, const struct activation *activation, const uint64_t *totals)
{
	const struct account_settings *settings = &thread->family->settings;
	struct call_node *node = activation->node;
	if (!node->events)
		node->events = host_allocate(thread, 2 * sizeof(uint64_t) * settings->channel_count);
	for (size_t i = FIRST_EVENT_CHANNEL; i < settings->channel_count; i++) {
		node->events[i] += totals[i] - (settings->is_clock[i] ? totals[CHANNEL_TIME] : 0);
		node->events[settings->channel_count + i] |= is_lost(thread, activation, i);
	}
}

static void find_totals(const struct account_settings *settings, const struct stack *stack,
			const struct activation *activation, uint64_t *totals)
{
	totals[CHANNEL_TIME] = stack->time - activation->time;
	totals[CHANNEL_PROBE_TIME] = stack->wall - activation->wall - totals[CHANNEL_TIME];
	for (size_t i = CHANNEL_TRAPS; i < settings->channel_count; i++)
		totals[i] = (activation->flags & IS_EVENTFUL ? stack->counts[i] - activation->starts[i] : 0) +
			    (settings->is_clock[i] ? totals[CHANNEL_TIME] : 0);
}

static void fill_record(struct account_thread *thread, const struct ended *ended, struct call_record *record)
{
	const struct account_settings *settings = &thread->family->settings;
	const struct activation *activation = ended->activation;
	record->number = activation->number;
	record->ended = ended->stack->wall;
	record->region = activation->action.region;
	record->depth = activation->depth;
	record->ending = (uint8_t)ended->ending;
	record->doubts = activation->doubts;
	record->has_migrated = activation->flags & HAS_MIGRATED;
	record->is_read = activation->flags & IS_READ;
	record->has_gaps = ended->gaps;
	record->may_overlap = activation != ended->stack->top || activation->action.thread_bound;
	for (size_t i = 0; i < settings->channel_count; i++)
		record->totals[i] = ended->totals[i];
	if (thread->details_at)
		details_copy_values(thread, activation, record_values(record, settings));
}

static void keep_if_slow(struct account_thread *thread, const struct ended *ended)
{
	uint64_t time = ended->totals[CHANNEL_TIME];
	struct kept_call *kept = slowest_make_room(thread, ended->activation->sums, time);
	if (!kept)
		return;
	struct call_record *record = kept_record(kept);
	fill_record(thread, ended, record);
	callers_find(thread, ended->stack, ended->activation,
		     record_values(record, &thread->family->settings)[SLOT_CALL_SITE], kept);
	kept->inside_count = inner_log_take(thread, ended->stack, ended->activation, kept->inside);
	slowest_commit(thread, ended->activation->sums, kept, time);
}

HOT_PATH bool may_be_slow(struct account_thread *thread, const struct stack *stack, const struct activation *activation)
{
	return !activation->depth &&
	       stack->time - activation->time >= sums_details(thread, activation->sums)->least_slow;
}

HOT_PATH void log_end(struct account_thread *thread, struct stack *stack, const struct activation *activation)
{
	if (activation->below == stack->base && activation == stack->top)
		stack->log.count = 0;
	else if (!(activation->flags & IS_SKIPPED))
		inner_log_add(thread, stack, activation);
}

static __attribute__((noinline)) void keep_quiet_if_slow(struct account_thread *thread, struct stack *stack,
							 struct activation *activation)
{
	find_totals(&thread->family->settings, stack, activation, thread->scratch);
	keep_if_slow(thread, &(struct ended){ stack, activation, ENDING_RETURNED, .totals = thread->scratch });
}

void endings_add_detailed(struct account_thread *thread, struct stack *stack, struct activation *activation)
{
	struct region_sums *group = details_end(thread, activation, ENDING_RETURNED);
	if (group) {
		group->calls++;
		sums_count_quiet(thread, group, stack->time - activation->time, activation->number);
	}
	if (thread->details.slowest) {
		if (UNLIKELY(may_be_slow(thread, stack, activation)))
			keep_quiet_if_slow(thread, stack, activation);
		log_end(thread, stack, activation);
	}
	sums_add_quiet(thread, stack, activation);
}

// Without what has passed in gaps, which is not in the totals yet.
static void add_totals(struct account_thread *thread, struct region_sums *into, const struct ended *ended)
{
	uint64_t *sums = event_totals(sums_events(thread, into));
	for (size_t i = 0; i < thread->family->settings.channel_count; i++)
		sums[i] += is_lost(thread, ended->activation, i) ? 0 : ended->totals[i];
}

// To its region, or to its group.
static void add_figures(struct account_thread *thread, struct region_sums *into, const struct ended *ended,
			uint64_t calls)
{
	const struct account_settings *settings = &thread->family->settings;
	const struct activation *activation = ended->activation;
	if (ended->ending == ENDING_UNWOUND)
		sums_events(thread, into)->unwound += calls;
	if (ended->ending == ENDING_UNFINISHED)
		sums_events(thread, into)->unfinished += calls;
	if (activation->flags & HAS_MIGRATED)
		sums_events(thread, into)->migrated += calls;
	if (ended->is_quiet) {
		if (!activation->depth)
			sums_count_quiet(thread, into, ended->totals[CHANNEL_TIME], activation->number);
		return;
	}
	struct event_sums *sums = sums_events(thread, into);
	sums->outermost += !activation->depth;
	if (ended->is_read) {
		event_samples(sums, settings)->gaps += ended->gaps;
		sampled_calls_add(settings, event_samples(sums, settings), ended->totals,
				  sums->outermost + into->quiet_calls);
	}
	add_spreads(thread, into, activation, ended->totals);
}

static void add_unskipped(struct account_thread *thread, struct ended *ended)
{
	struct activation *activation = ended->activation;
	struct region_sums *group = thread->details_at ? details_end(thread, activation, ended->ending) : NULL;
	find_totals(&thread->family->settings, ended->stack, activation, ended->totals);
	if (!ended->is_quiet && !activation->depth)
		add_totals(thread, activation->sums, ended);
	if (!ended->is_quiet && group) {
		add_totals(thread, group, ended);
		details_share_event_selves(thread, activation->sums, group);
	}
	ended->gaps = ended->is_read ? sampled_calls_end(thread, activation, ended->totals) : 0;
	if (thread->announces && activation->calls) {
		fill_record(thread, ended, host_begin_record(thread));
		host_end_record(thread);
	}
	if (thread->details.slowest && may_be_slow(thread, ended->stack, activation))
		keep_if_slow(thread, ended);
	sums_add_call(thread, ended->stack, activation);
	add_figures(thread, activation->sums, ended, activation->calls);
	if (group) {
		group->calls++;
		add_figures(thread, group, ended, 1);
	}
	if (!ended->is_quiet && activation->flags & BEGINS_NODE)
		add_to_node(thread, activation, ended->totals);
}

void endings_add(struct account_thread *thread, struct stack *stack, struct activation *activation, enum ending ending)
{
	thread->has_worked = true;
	if (ending == ENDING_RETURNED && endings_is_usual(thread, activation)) {
		endings_add_usual(thread, stack, activation, 0);
		return;
	}
	struct ended ended = { .stack = stack,
			       .activation = activation,
			       .ending = ending,
			       .is_quiet = !(activation->flags & (IS_EVENTFUL | IS_READ)) && !thread->is_never_quiet,
			       .is_read = activation->flags & IS_READ && !(activation->flags & HAS_MIGRATED),
			       .totals = thread->scratch };
	if (activation->flags & IS_SKIPPED)
		sums_events(thread, activation->sums)->skipped += activation->calls;
	else
		add_unskipped(thread, &ended);
	if (thread->details.slowest)
		log_end(thread, stack, activation);
}
