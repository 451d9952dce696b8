#include "account/group_keys.h"

// The table is at most half full.
enum { MOST_PROBES = 256 };

// Returns 1 more than its number, or 0 if there is no room. It is not listed yet.
static uint32_t write_key(const struct account_settings *settings, uint32_t region, struct value value,
			  const struct value_string *strings)
{
	struct run_details *run = run_details(settings);
	if (__atomic_load_n(&run->key_count, __ATOMIC_RELAXED) >= MOST_KEYS)
		return 0;
	uint64_t number = __atomic_fetch_add(&run->key_count, 1, __ATOMIC_RELAXED);
	if (number >= MOST_KEYS)
		return 0;
	run->keys[number] = (struct group_key){ value, region, 0 };
	if (value.format == FORMAT_STRING && value.string < settings->details.string_count)
		run->strings[number] = strings[value.string];
	return (uint32_t)number + 1;
}

// Whether the region is full is asked first. A key that the search then misses has no rank within the limit, so no
// group has only a part of its calls. Returns MOST_KEYS if there is no room.
static uint32_t number_of(struct account_thread *thread, uint32_t region, struct value value,
			  const struct value_string *strings)
{
	const struct account_settings *settings = &thread->family->settings;
	struct run_details *run = run_details(settings);
	uint32_t *count = &run->regions[region % DETAILED_REGIONS].key_count, written = 0;
	bool is_full = __atomic_load_n(count, __ATOMIC_ACQUIRE) >= key_limit(value);
	for (uint64_t i = 0; i < MOST_PROBES; i++) {
		uint32_t *place = &run->places[(key_place(region, value) + i) % KEY_PLACES],
			 found = __atomic_load_n(place, __ATOMIC_ACQUIRE);
		if (!found) {
			written = written || is_full ? written : write_key(settings, region, value, strings);
			if (!written)
				break;
			thread->has_worked = true;
			if (__atomic_compare_exchange_n(place, &found, written, false, __ATOMIC_ACQ_REL,
							__ATOMIC_ACQUIRE)) {
				run->keys[written - 1].rank = __atomic_add_fetch(count, 1, __ATOMIC_ACQ_REL);
				return written - 1;
			}
		}
		if (key_is(&run->keys[(found - 1) % MOST_KEYS], region, value))
			return (found - 1) % MOST_KEYS;
	}
	return MOST_KEYS;
}

struct region_sums *group_keys_search(struct account_thread *thread, uint32_t region, struct value value,
				      const struct value_string *strings)
{
	uint32_t number = number_of(thread, region, value, strings);
	if (number == MOST_KEYS) {
		struct region_details *details = sums_details(thread, sums_of(thread, region));
		if (!details->others)
			details->others = sums_create_unlisted(thread, FIRST_OTHERS + region);
		return details->others;
	}
	if (number >= thread->group_count)
		sums_make_room(thread, &thread->groups, &thread->group_count, number);
	if (!thread->groups[number])
		thread->groups[number] = sums_create_unlisted(thread, FIRST_GROUP + number);
	return thread->groups[number];
}
