#include "account/sampled_calls.h"

#include "account/host.h"

enum { LEAST_SPACING = 100 * 1000, MOST_STRIDE = 1 << 22, STRIDE_GROWTH = 4 };
#define MOST_SPACING (UINT64_C(1) << 36)
// A call is read throughout for so many crossings, so that one with a few others inside it is exact.
enum { CROSSINGS_TO_FOLLOW = 32 };

static void follow_budget(struct account_thread *thread, enum read_budget budget)
{
	uint64_t spacing = thread->read_spacing;
	if (budget == BUDGET_AMPLE)
		thread->read_spacing = spacing < LEAST_SPACING ? 0 : spacing - spacing / 4;
	else if (spacing < MOST_SPACING)
		thread->read_spacing = spacing < LEAST_SPACING ? LEAST_SPACING : spacing + spacing / 2;
}

// Calls are counted off, as the first after some time would more often be one that follows a long call.
static void draw_next(struct account_thread *thread, struct call_samples *samples)
{
	uint64_t former = samples->stride ? samples->stride : 1, passed = thread->wall - samples->wall + 1;
	uint64_t stride = former * thread->read_spacing / passed;
	stride = stride < former * STRIDE_GROWTH ? stride : former * STRIDE_GROWTH;
	samples->stride = !stride ? 1 : stride < MOST_STRIDE ? stride : MOST_STRIDE;
	samples->wall = thread->wall;
	thread->seed = thread->seed * 1664525 + 1013904223;
	samples->until_read = 1 + ((2 * samples->stride - 1) * thread->seed >> 32);
}

bool sampled_calls_choose(struct account_thread *thread, struct call_samples *samples, uint64_t calls, uint64_t *alone)
{
	bool is_due = calls >= samples->until_read;
	enum read_budget budget = is_due ? host_read_budget(thread) : BUDGET_OVERDRAWN;
	if (!is_due) {
		samples->until_read -= calls;
	} else {
		if (samples->stride) // A first call says nothing of how often they come.
			follow_budget(thread, budget);
		draw_next(thread, samples);
	}
	*alone = samples->until_read - 1;
	return budget != BUDGET_OVERDRAWN;
}

void sampled_calls_begin(struct account_thread *thread, struct activation *activation)
{
	size_t channels = thread->family->settings.channel_count;
	if (thread->open_reads++)
		host_close_gap(thread);
	for (size_t i = 0; i < channels; i++)
		activation->starts[channels + i] = thread->gap_counts[i];
	activation->flags |= IS_READ;
	thread->has_begun_read = true;
	__atomic_fetch_add(&thread->family->settings.run->read_calls, 1, __ATOMIC_RELAXED);
}

uint64_t sampled_calls_end(struct account_thread *thread, const struct activation *activation, uint64_t *totals)
{
	size_t channels = thread->family->settings.channel_count;
	host_close_gap(thread);
	thread->open_reads -= thread->open_reads > 0;
	for (size_t i = FIRST_EVENT_CHANNEL; i < channels; i++)
		totals[i] += thread->gap_counts[i] - activation->starts[channels + i];
	return thread->gap_counts[CHANNEL_TIME] - activation->starts[channels + CHANNEL_TIME];
}

void sampled_calls_add(const struct account_settings *settings, struct call_samples *samples, const uint64_t *totals,
		       uint64_t ended)
{
	uint64_t *estimates = samples->words, *latest = samples->words + settings->channel_count;
	uint64_t unread = ended - samples->covered - 1;
	for (size_t i = FIRST_EVENT_CHANNEL; i < settings->channel_count; i++) {
		estimates[i] += unread * (samples->read ? latest[i] : totals[i]) + totals[i];
		latest[i] = totals[i];
	}
	samples->covered = ended;
	samples->read++;
}

static bool has_recent_read(const struct account_thread *thread, const struct stack *stack)
{
	for (const struct activation *each = stack->top;
	     each != stack->base && thread->crossings - each->crossing < CROSSINGS_TO_FOLLOW; each = each->below)
		if (each->flags & IS_READ)
			return true;
	return false;
}

bool sampled_calls_go_on(const struct account_thread *thread)
{
	return thread->open_reads &&
	       (has_recent_read(thread, thread->current) || has_recent_read(thread, thread->frameless) ||
		host_read_budget(thread) == BUDGET_AMPLE);
}
