#include "account/collect.h"

#include "account/run_details.h"
#include "account/sums.h"
#include "profile/profile.h"
#include "region/regions.h"

// No thread makes so many calls, or runs for so many nanoseconds.
#define IMPLAUSIBLE (UINT64_C(1) << 56)
enum { LAST_BUCKET = 3775 };

static const void *find_own(const struct memory_view *view __attribute__((unused)), uint64_t address,
			    size_t size __attribute__((unused)))
{
	return (const void *)address;
}

static const size_t any_region = UINT32_MAX;
const struct memory_view own_memory = { find_own, SIZE_MAX, &any_region };

// A key that has yet to get its rank is left for later, unless it is `needed`.
static struct region_statistics *group_of_key(struct collection collection, size_t number, bool is_needed)
{
	struct statistics *statistics = collection.statistics;
	const struct run_details *run = run_details(statistics->settings);
	struct group_key key = run->keys[number];
	struct value_string string = run->strings[key.value.format == FORMAT_STRING ? number : 0];
	if ((!key.rank && !is_needed) || key.region >= arrlenu(statistics->reader.options->regions->regions))
		return NULL;
	SCOPED(free) char *text = record_value_text(statistics->reader, key.value, &string);
	return statistics_group(statistics, key.region, key.rank > key_limit(key.value) ? OTHER_KEYS_NAME : text);
}

// Of a region or a group, or NULL if there is none of that number. Keys get their rows in the order in which they came.
static struct region_statistics *statistics_for(struct collection collection, uint64_t number)
{
	struct statistics *statistics = collection.statistics;
	if (number < FIRST_GROUP)
		return number < *collection.view->region_count ? statistics_region(statistics, (uint32_t)number) : NULL;
	if (!statistics->settings->details.has_groups)
		return NULL;
	if (number >= FIRST_OTHERS)
		return number - FIRST_OTHERS < *collection.view->region_count
			       ? statistics_group(statistics, (uint32_t)(number - FIRST_OTHERS), OTHER_KEYS_NAME)
			       : NULL;
	size_t key = number - FIRST_GROUP;
	while (arrlenu(statistics->by_key) <= key) {
		struct region_statistics *group = group_of_key(collection, arrlenu(statistics->by_key), false);
		arrput(statistics->by_key, group);
	}
	if (!statistics->by_key[key])
		statistics->by_key[key] = group_of_key(collection, key, true);
	return statistics->by_key[key];
}

static bool collect_bucket(struct collection collection, uint64_t key, uint64_t count)
{
	uint64_t bucket = key % (1 << BUCKET_BITS), event = (key >> BUCKET_BITS) % (1 << EVENT_BITS),
		 region = key >> (BUCKET_BITS + EVENT_BITS);
	if (!count)
		return true;
	struct region_statistics *into = statistics_for(collection, region);
	if (bucket > LAST_BUCKET || !into || count >= IMPLAUSIBLE ||
	    (event != QUIET_EVENT && event >= collection.statistics->settings->event_count))
		return false;
	statistics_add_values(collection.statistics, into, (unsigned)event, lowest_in_bucket(bucket), count);
	if (collection.balance)
		collection.balance->in_buckets += count;
	return true;
}

static bool collect_cache(struct collection collection, const struct account_thread *thread)
{
	size_t count = (size_t)thread->bucket_mask + 1;
	const uint64_t *words = count <= MOST_CACHED_BUCKETS && thread->cached_buckets
					? collection.view->find(collection.view, (uintptr_t)thread->cached_buckets,
								count * sizeof *words)
					: NULL;
	for (size_t i = 0; words && i < count; i++) {
		uint64_t word;
		memcpy(&word, (const char *)words + i * sizeof word, sizeof word);
		if (!collect_bucket(collection, word >> CACHED_COUNT_BITS, word % (1 << CACHED_COUNT_BITS)))
			return false;
	}
	return words;
}

static bool is_plausible(const struct region_sums *sums, const struct event_sums *events)
{
	uint64_t all = sums->calls | sums->self | sums->quiet_calls | sums->quiet_time | sums->wall |
		       events->outermost | events->unwound | events->unfinished | events->migrated | events->skipped;
	return all < IMPLAUSIBLE && sums->doubts < DOUBT_LIMIT;
}

static bool collect_details(struct collection collection, const struct region_sums *sums,
			    struct region_statistics *into, const bool *missing)
{
	const struct account_settings *settings = collection.statistics->settings;
	size_t size = sizeof(struct kept_call) + call_record_size(settings);
	SCOPED(free) struct kept_call *kept = allocate(1, size);
	struct region_details details;
	if (!VIEW_GET(collection.view, sums->details, &details))
		return false;
	into->units += (double)details.units;
	into->calls_without_units += details.calls_without_units;
	kept->next = details.kept;
	for (size_t left = settings->details.slowest; kept->next; left--) {
		if (!left || !view_copy(collection.view, (uintptr_t)kept->next, kept, size))
			return false;
		const struct call_record *record = kept_record(kept);
		if (!kept->rank)
			continue;
		if (!record_is_sound(record, *collection.view->region_count) ||
		    record->totals[CHANNEL_TIME] >= IMPLAUSIBLE)
			return false;
		statistics_add_slow_call(collection.statistics, collection.thread, kept, missing);
	}
	return true;
}

static bool collect_sums(struct collection collection, const struct account_thread *thread, const bool *missing)
{
	const struct account_settings *settings = collection.statistics->settings;
	const struct memory_view *view = collection.view;
	SCOPED(free) struct event_sums *events = allocate(1, event_sums_size(settings));
	struct region_sums sums = { .next = thread->first_sums };
	for (size_t left = view->size / sizeof sums; sums.next; left--) {
		memset(events, 0, event_sums_size(settings));
		if (!left || !VIEW_GET(view, sums.next, &sums) ||
		    (sums.events && !view_copy(view, (uintptr_t)sums.events, events, event_sums_size(settings))) ||
		    !is_plausible(&sums, events))
			return false;
		// A block keeps the sums of its earlier threads, cleared.
		if (!sums.calls && !sums.self && !events->skipped && !sums.quiet_calls && !events->outermost)
			continue;
		struct region_statistics *into = statistics_for(collection, sums.region);
		if (!into)
			return false;
		statistics_add(collection.statistics, into, collection.thread, &sums, events, missing);
		if (sums.details && !collect_details(collection, &sums, into, missing))
			return false;
		for (size_t i = 0; collection.balance && i < settings->event_count; i++)
			collection.balance->in_sums +=
				event_spreads(events, settings)[i].values + (i ? 0 : sums.quiet_calls);
	}
	return true;
}

static bool collect_nodes(struct collection collection, const struct account_thread *thread)
{
	const struct account_settings *settings = collection.statistics->settings;
	struct nesting *nesting = collection.statistics->nesting;
	size_t size = 2 * sizeof(uint64_t) * settings->channel_count;
	SCOPED(free) uint64_t *events = allocate(1, size);
	SCOPED(array_free) uint32_t *places = NULL; // In the run's tree, by index in the thread's.
	arrput(places, ROOT_NODE);
	for (struct call_node node = thread->root; node.next;) {
		memset(events, 0, size);
		if (!VIEW_GET(collection.view, node.next, &node) || node.index != arrlenu(places) ||
		    node.parent >= node.index || node.region >= *collection.view->region_count ||
		    (node.calls | node.time) >= IMPLAUSIBLE ||
		    (node.events && !view_copy(collection.view, (uintptr_t)node.events, events, size)))
			return false;
		uint32_t place = nesting_child(nesting, places[node.parent], node.region);
		arrput(places, place);
		nesting_add(nesting, place, &node, events);
	}
	if (thread->tree_is_cut)
		nesting_note_cut(nesting);
	return true;
}

// Bytes that the program has written may be any number, which a bool must not be.
static void make_bools(void *bytes, size_t count)
{
	for (size_t i = 0; i < count; i++)
		((uint8_t *)bytes)[i] = ((uint8_t *)bytes)[i] != 0;
}

bool collect_thread(struct collection collection, uint64_t address)
{
	size_t channels = collection.statistics->settings->channel_count;
	struct account_thread thread;
	SCOPED(free) bool *missing = allocate(channels, sizeof(bool));
	if (!VIEW_GET(collection.view, address, &thread) ||
	    !view_copy(collection.view, (uintptr_t)thread.missing, missing, channels))
		return false;
	make_bools(missing, channels);
	make_bools(&thread.tree_is_cut, 1);
	if (collection.balance)
		collection.balance->threads++;
	return collect_sums(collection, &thread, missing) && collect_cache(collection, &thread) &&
	       collect_nodes(collection, &thread);
}

bool collect_rows(struct collection collection, uint64_t family)
{
	const struct memory_view *view = collection.view;
	struct account_family copy;
	size_t left = view->size / sizeof(struct bucket_row);
	if (!VIEW_GET(view, family, &copy))
		return false;
	for (size_t i = 0; copy.rows && i < FAMILY_BUCKETS; i++) {
		struct bucket_row row;
		if (!VIEW_GET(view, (uintptr_t)copy.rows + i * sizeof(void *), &row.next_in_bucket))
			return false;
		while (row.next_in_bucket) {
			if (!left-- || !VIEW_GET(view, row.next_in_bucket, &row))
				return false;
			for (size_t j = 0; j < ROW_BUCKETS; j++)
				if (!collect_bucket(collection, row.key * ROW_BUCKETS + j, row.counts[j]))
					return false;
		}
	}
	const struct bucket_balance *balance = collection.balance;
	return !balance ||
	       GREATER(balance->in_sums, balance->in_buckets) - LESSER(balance->in_sums, balance->in_buckets) <=
		       balance->threads;
}

uint64_t peek_calls(const struct memory_view *view, uint64_t address, uint64_t serial, uint64_t **selves)
{
	struct account_thread thread;
	uint64_t calls = 0;
	if (!VIEW_GET(view, address, &thread) || thread.serial != serial)
		return 0;
	struct region_sums sums = { .next = thread.first_sums };
	for (size_t left = view->size / sizeof sums; left && VIEW_GET(view, sums.next, &sums); left--) {
		if (sums.region >= LESSER(*view->region_count, (size_t)FIRST_GROUP))
			continue;
		while (arrlenu(*selves) <= sums.region)
			arrput(*selves, 0);
		(*selves)[sums.region] += sums.self;
		calls += sums.calls;
	}
	return calls;
}

static uint64_t stack_open_since(const struct memory_view *view, const struct stack *address, uint64_t serial)
{
	struct stack stack;
	struct activation bottom;
	bool has_open = VIEW_GET(view, address, &stack) && stack.thread_serial == serial && stack.top != stack.base &&
			VIEW_GET(view, stack.base, &bottom) && VIEW_GET(view, bottom.above, &bottom);
	return has_open ? bottom.wall : UINT64_MAX;
}

uint64_t peek_open_since(const struct memory_view *view, uint64_t address, uint64_t serial)
{
	struct account_thread thread;
	struct suspended_stack oldest = { 0 };
	if (!VIEW_GET(view, address, &thread) || thread.serial != serial)
		return UINT64_MAX;
	if (thread.suspended_count)
		VIEW_GET(view, thread.suspended, &oldest);
	const struct stack *stacks[] = { thread.own, thread.frameless, thread.current, oldest.stack };
	uint64_t since = UINT64_MAX;
	for (size_t i = 0; i < COUNT_OF(stacks); i++) {
		uint64_t each = stack_open_since(view, stacks[i], serial);
		since = LESSER(since, each);
	}
	return since;
}
