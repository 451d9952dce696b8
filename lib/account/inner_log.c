#include "account/inner_log.h"

#include "account/host.h"
#include "account/sums.h"

enum { FIRST_ROOM = 16 };

static uint64_t serial_of(const struct account_thread *thread, const struct activation *activation)
{
	return details_of(thread, activation)->serial;
}

// Adds the entry to the one of its region in the present merge, or else puts it at *end.
static void merge(struct account_thread *thread, struct inner_log *log, struct inner_entry entry, uint32_t *end)
{
	struct region_details *details = sums_details(thread, sums_of(thread, (uint32_t)entry.region));
	if (details->merge == thread->merges) {
		log->entries[details->merged_at].calls += entry.calls;
		log->entries[details->merged_at].time += entry.time;
		return;
	}
	details->merge = thread->merges;
	details->merged_at = *end;
	log->entries[(*end)++] = entry;
}

// Entries that lie inside the same open calls need not be told apart.
static void make_room(struct account_thread *thread, struct stack *stack)
{
	struct inner_log *log = &stack->log;
	const struct activation *around = stack->base;
	uint32_t end = 0, depth = 0;
	thread->merges++;
	for (uint32_t i = 0; i < log->count; i++) {
		for (; around != stack->top && log->entries[i].serial > serial_of(thread, around->above); depth++) {
			around = around->above;
			thread->merges++;
		}
		merge(thread, log, log->entries[i], &end);
	}
	log->count = end;
	thread->has_worked = true;
	if (2 * (end + depth) < log->room)
		return;
	uint32_t room = 4 * (end + depth) + FIRST_ROOM;
	struct inner_entry *larger = host_allocate(thread, room * sizeof *larger);
	for (uint32_t i = 0; i < end; i++)
		larger[i] = log->entries[i];
	log->entries = larger;
	log->room = room;
}

// The time of a recursive call is taken from that of the one around it, so that sums count it once.
void inner_log_add(struct account_thread *thread, struct stack *stack, const struct activation *activation)
{
	struct inner_log *log = &stack->log;
	const struct call_details *details = details_of(thread, activation);
	uint64_t time = stack->time - activation->time;
	struct inner_entry entry = { details->serial, activation->calls,
				     time > details->nested_time ? time - details->nested_time : 0,
				     activation->action.region };
	if (activation->outer)
		details_of(thread, activation->outer)->nested_time += time;
	if (log->count && activation == stack->top) {
		struct inner_entry *last = &log->entries[log->count - 1];
		if (last->region == entry.region && last->serial > serial_of(thread, activation->below)) {
			last->calls += entry.calls;
			last->time += entry.time;
			return;
		}
	}
	if (log->count == log->room)
		make_room(thread, stack);
	// A range may end after others have begun, and does not lie inside those.
	uint32_t at = log->count;
	for (; activation != stack->top && at && log->entries[at - 1].serial > serial_of(thread, activation->above);
	     at--)
		log->entries[at] = log->entries[at - 1];
	log->entries[at] = entry;
	log->count++;
}

uint32_t inner_log_take(struct account_thread *thread, struct stack *stack, const struct activation *activation,
			struct inner_entry *out)
{
	struct inner_log *log = &stack->log;
	uint32_t first = log->count, count = 0;
	while (first && log->entries[first - 1].serial > serial_of(thread, activation))
		first--;
	uint32_t end = first;
	thread->merges++;
	for (uint32_t i = first; i < log->count; i++)
		merge(thread, log, log->entries[i], &end);
	log->count = end;
	for (uint32_t i = first; i < end; i++) {
		uint32_t at = count;
		for (; at && out[at - 1].time < log->entries[i].time; at--)
			if (at < MOST_INSIDE)
				out[at] = out[at - 1];
		if (at < MOST_INSIDE)
			out[at] = log->entries[i];
		count += count < MOST_INSIDE;
	}
	return count;
}
