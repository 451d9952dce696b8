// From a call's key to the sums of its group on this thread.
#pragma once

#include "account/run_details.h"
#include "account/sums.h"

// For a key that is not at its first place in the run's table, or is new to the thread.
struct region_sums *group_keys_search(struct account_thread *thread, uint32_t region, struct value value,
				      const struct value_string *strings);

HOT_PATH uint64_t key_place(uint32_t region, struct value value)
{
	return spread_key((value.bits ^ value.bits >> 32) + ((uint64_t)region << 20));
}

HOT_PATH bool key_is(const struct group_key *key, uint32_t region, struct value value)
{
	return key->value.bits == value.bits && key->value.format == value.format && key->region == region;
}

// The region's sums have their details.
HOT_PATH struct region_sums *group_keys_find(struct account_thread *thread, const struct region_sums *sums,
					     struct value value, const struct value_string *strings)
{
	const struct run_details *run = thread->run_details;
	uint32_t place = __atomic_load_n(&run->places[key_place(sums->region, value) % KEY_PLACES], __ATOMIC_ACQUIRE),
		 number = place - 1;
	if (!place && sums->details->others && value.format != FORMAT_UNREADABLE)
		return sums->details->others;
	if (LIKELY(number < thread->group_count && thread->groups[number] &&
		   key_is(&run->keys[number % MOST_KEYS], sums->region, value)))
		return thread->groups[number];
	return group_keys_search(thread, sums->region, value, strings);
}
