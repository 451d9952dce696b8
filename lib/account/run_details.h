// What all the processes of a run share where calls have details: the keys of groups, and how slow a call must be to
// be kept. It follows the run's counts. Any process may have written anything here, so every search is bounded.
#pragma once

#include "account/state.h"

// The keys of all regions share the table. A caller may call from many places, each of which is a key here.
enum { MOST_KEYS = 1 << 16, KEY_PLACES = 2 * MOST_KEYS, KEYS_PER_REGION = 1000, CALL_SITES_PER_REGION = 1 << 14 };
enum { DETAILED_REGIONS = 1 << 18 };
// The number of a group is FIRST_GROUP plus that of its key, or for the calls that found no room FIRST_OTHERS plus
// their region's.
enum { FIRST_GROUP = 1 << 23, FIRST_OTHERS = FIRST_GROUP + MOST_KEYS };

struct group_key {
	struct value value;
	uint32_t region;
	// Its place among the region's keys, from 1. Threads may add some beyond the limit at once, which do not count.
	uint32_t rank;
};

struct run_details {
	uint64_t key_count;
	uint32_t places[KEY_PLACES]; // An open hash table. Each is 0, or 1 more than the number of a key.
	struct group_key keys[MOST_KEYS];
	struct value_string strings[MOST_KEYS];
	struct {
		uint64_t least_slow;
		uint32_t key_count;
	} regions[DETAILED_REGIONS];
};

static inline struct run_details *run_details(const struct account_settings *settings)
{
	return (struct run_details *)(settings->run->begun + settings->numbered_regions);
}

static inline uint32_t key_limit(struct value value)
{
	return value.format == FORMAT_UNREADABLE ? UINT32_MAX
	       : value.format == FORMAT_CALLER	 ? CALL_SITES_PER_REGION
						 : KEYS_PER_REGION;
}
