// Adds ended activations to their thread's sums, histograms and tree.
#pragma once

#include "account/state.h"

struct region_sums *sums_create(struct account_thread *thread, uint32_t region);
// For a group, whose `number` is no index of the thread's `sums`.
struct region_sums *sums_create_unlisted(struct account_thread *thread, uint32_t number);
// Makes an array of them long enough for that index.
void sums_make_room(struct account_thread *thread, struct region_sums ***array, uint32_t *count, uint32_t index);
struct region_details *sums_create_details(struct account_thread *thread, struct region_sums *sums);
struct event_sums *sums_events(struct account_thread *thread, struct region_sums *sums);
// Returns whether the call that has just been numbered is to be read on demand.
bool sums_share_number(struct account_thread *thread, struct region_sums *sums);
// After a call that was long enough to have been worth reading, so that the next is.
void sums_read_next(struct account_thread *thread, struct region_sums *sums);
void sums_find_node(struct account_thread *thread, struct region_sums *sums, struct call_node *parent);
void sums_cache_bucket(struct account_thread *thread, uint64_t key);
// Zeroes them all, for a new thread.
void sums_clear(struct account_thread *thread);
// One of the family's tables.
void *family_table(struct account_thread *thread, void **table);

static inline uint64_t spread_key(uint64_t key)
{
	return key * UINT64_C(0x9e3779b97f4a7c15) >> 32;
}

HOT_PATH struct region_sums *sums_of(struct account_thread *thread, uint32_t region)
{
	struct region_sums *sums = LIKELY(region < thread->sums_count) ? thread->sums[region] : NULL;
	return LIKELY(sums) ? sums : sums_create(thread, region);
}

HOT_PATH struct region_details *sums_details(struct account_thread *thread, struct region_sums *sums)
{
	return LIKELY(sums->details) ? sums->details : sums_create_details(thread, sums);
}

// The buckets are those of profile/histogram.h: 64 to a power of two.
HOT_PATH uint64_t bucket_of(uint64_t value)
{
	unsigned shift = 57 - (unsigned)__builtin_clzll(value | 64);
	return 64 * shift + (value >> shift);
}

static inline uint64_t lowest_in_bucket(uint64_t bucket)
{
	return bucket < 128 ? bucket : (64 + bucket % 64) << (bucket / 64 - 1);
}

// A region's buckets lie side by side in the cache.
HOT_PATH uint64_t bucket_place(uint64_t key)
{
	return spread_key(key >> BUCKET_BITS) + key;
}

HOT_PATH void sums_count_value(struct account_thread *thread, uint32_t region, unsigned event, uint64_t value)
{
	uint64_t series = ((uint64_t)region << EVENT_BITS | event) << BUCKET_BITS, bucket = bucket_of(value),
		 key = series + bucket;
	// The hash then need not wait for the clock.
	uint64_t *cached = &thread->cached_buckets[(bucket_place(series) + bucket) & thread->bucket_mask];
	if (LIKELY((*cached ^ key << CACHED_COUNT_BITS) < (1 << CACHED_COUNT_BITS) - 1))
		++*cached;
	else
		sums_cache_bucket(thread, key);
}

// All that a call adds whatever its events. Returns its time.
HOT_PATH uint64_t sums_add_call(const struct account_thread *thread, const struct stack *stack,
				const struct activation *activation)
{
	struct region_sums *sums = activation->sums;
	uint64_t time = stack->time - activation->time;
	sums->calls += activation->calls;
	sums->doubts |= activation->doubts;
	activation->node->calls += activation->calls;
	activation->node->time += activation->flags & BEGINS_NODE ? time : 0;
	if (LIKELY(!activation->depth)) {
		sums->wall += stack->wall - activation->wall;
		sums->crossings += thread->crossings - activation->crossing;
	}
	return time;
}

// For an outermost call.
HOT_PATH void sums_count_quiet(struct account_thread *thread, struct region_sums *sums, uint64_t time, uint64_t number)
{
	sums->quiet_calls++;
	sums->quiet_time += time;
	if (UNLIKELY(time < sums->quiet_min))
		sums->quiet_min = time;
	if (UNLIKELY(time > sums->quiet_max || !sums->slowest_call)) {
		sums->quiet_max = time;
		sums->slowest_call = number;
	}
	sums_count_value(thread, sums->region, QUIET_EVENT, time);
}

HOT_PATH void sums_add_quiet(struct account_thread *thread, const struct stack *stack,
			     const struct activation *activation)
{
	struct region_sums *sums = activation->sums;
	uint64_t time = sums_add_call(thread, stack, activation);
	if (LIKELY(!activation->depth))
		sums_count_quiet(thread, sums, time, activation->number);
}
