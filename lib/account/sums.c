#include "account/sums.h"

#include "account/host.h"
#include "account/sampled_calls.h"

// Calls are numbered over all threads. Asking the run for each number would make busy threads wait for each other, so
// a thread asks for this share of the calls, and counts on alone in between.
enum { CALLS_PER_UNSHARED_NUMBER = 64, MOST_UNSHARED_NUMBERS = 1024 };

void sums_make_room(struct account_thread *thread, struct region_sums ***array, uint32_t *count, uint32_t index)
{
	uint32_t room = index + 16 + index / 2;
	struct region_sums **larger = host_allocate(thread, room * sizeof *larger);
	for (uint32_t i = 0; i < *count; i++)
		larger[i] = (*array)[i];
	*array = larger;
	*count = room;
}

struct region_sums *sums_create_unlisted(struct account_thread *thread, uint32_t number)
{
	struct region_sums *sums = host_allocate(thread, sizeof *sums);
	sums->region = number;
	sums->quiet_min = UINT64_MAX;
	sums->next = thread->first_sums;
	__atomic_store_n(&thread->first_sums, sums, __ATOMIC_RELEASE);
	return sums;
}

struct region_sums *sums_create(struct account_thread *thread, uint32_t region)
{
	if (region >= thread->sums_count)
		sums_make_room(thread, &thread->sums, &thread->sums_count, region);
	return thread->sums[region] = sums_create_unlisted(thread, region);
}

struct region_details *sums_create_details(struct account_thread *thread, struct region_sums *sums)
{
	return sums->details = host_allocate(thread, region_details_size(&thread->family->settings));
}

struct event_sums *sums_events(struct account_thread *thread, struct region_sums *sums)
{
	if (!sums->events)
		sums->events = host_allocate(thread, event_sums_size(&thread->family->settings));
	return sums->events;
}

bool sums_share_number(struct account_thread *thread, struct region_sums *sums)
{
	const struct account_settings *settings = &thread->family->settings;
	uint64_t calls = sums->number - sums->shared_number, most_alone = MOST_UNSHARED_NUMBERS;
	if (sums->region < settings->numbered_regions)
		sums->number = __atomic_add_fetch(&settings->run->begun[sums->region], calls, __ATOMIC_RELAXED);
	uint64_t alone =
		settings->announces || sums->number <= settings->skip ? 0 : sums->number / CALLS_PER_UNSHARED_NUMBER;
	alone = alone < MOST_UNSHARED_NUMBERS ? alone : MOST_UNSHARED_NUMBERS;
	bool is_read =
		settings->reads_on_demand && sums->number > settings->skip &&
		sampled_calls_choose(thread, event_samples(sums_events(thread, sums), settings), calls, &most_alone);
	sums->shared_number = sums->number;
	sums->share_at = sums->number + (alone < most_alone ? alone : most_alone);
	thread->has_worked = true;
	return is_read;
}

void sums_read_next(struct account_thread *thread, struct region_sums *sums)
{
	struct call_samples *samples = event_samples(sums_events(thread, sums), &thread->family->settings);
	samples->until_read = samples->stride = 1;
	sums->share_at = 0;
}

static struct call_node **node_chain(const struct account_thread *thread, uint32_t parent, uint32_t region)
{
	return &thread->nodes[spread_key((uint64_t)parent << 20 ^ region) & thread->node_mask];
}

static void list_node(struct account_thread *thread, struct call_node *node)
{
	struct call_node **chain = node_chain(thread, node->parent, node->region);
	node->next_in_bucket = *chain;
	*chain = node;
}

static void grow_node_table(struct account_thread *thread)
{
	thread->node_mask = 4 * thread->node_mask + 3;
	thread->nodes = host_allocate(thread, (thread->node_mask + 1) * sizeof *thread->nodes);
	for (struct call_node *node = thread->root.next; node; node = node->next)
		list_node(thread, node);
}

static struct call_node *child_of(struct account_thread *thread, struct call_node *parent, uint32_t region)
{
	if (parent == &thread->beyond || parent->region == region)
		return parent;
	if (thread->last_node->index >= thread->node_mask)
		grow_node_table(thread);
	for (struct call_node *node = *node_chain(thread, parent->index, region); node; node = node->next_in_bucket)
		if (node->parent == parent->index && node->region == region)
			return node;
	if (parent->depth == DEEPEST_NODE || thread->last_node->index == MOST_NODES) {
		thread->tree_is_cut = true;
		return &thread->beyond;
	}
	struct call_node *node = host_allocate(thread, sizeof *node);
	node->index = thread->last_node->index + 1;
	node->parent = parent->index;
	node->region = region;
	node->depth = parent->depth + 1;
	list_node(thread, node);
	__atomic_store_n(&thread->last_node->next, node, __ATOMIC_RELEASE);
	return thread->last_node = node;
}

void sums_find_node(struct account_thread *thread, struct region_sums *sums, struct call_node *parent)
{
	sums->node = child_of(thread, parent, sums->region);
	sums->parent = parent;
}

void *family_table(struct account_thread *thread, void **table)
{
	void *known = __atomic_load_n(table, __ATOMIC_ACQUIRE);
	if (known)
		return known;
	void *made = host_allocate(thread, FAMILY_BUCKETS * sizeof(void *));
	return __atomic_compare_exchange_n(table, &known, made, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE) ? made
													   : known;
}

// Two threads may add the same row at once. Both rows then count.
static struct bucket_row *row_of(struct account_thread *thread, uint64_t key)
{
	struct bucket_row **rows = family_table(thread, (void **)&thread->family->rows),
			  **chain = &rows[spread_key(key) % FAMILY_BUCKETS], *row;
	for (row = __atomic_load_n(chain, __ATOMIC_ACQUIRE); row; row = row->next_in_bucket)
		if (row->key == key)
			return row;
	row = host_allocate(thread, sizeof *row);
	row->key = key;
	while (!__atomic_compare_exchange_n(chain, &row->next_in_bucket, row, false, __ATOMIC_ACQ_REL,
					    __ATOMIC_ACQUIRE))
		continue;
	return row;
}

// Words that lay apart still do.
static void grow_cache(struct account_thread *thread)
{
	uint32_t count = thread->bucket_mask + 1,
		 larger = count < MOST_CACHED_BUCKETS / 8 ? 4 * count : MOST_CACHED_BUCKETS;
	uint64_t *words = host_allocate(thread, larger * sizeof *words);
	for (const uint64_t *word = thread->cached_buckets; word < thread->cached_buckets + count; word++)
		if (*word)
			words[bucket_place(*word >> CACHED_COUNT_BITS) & (larger - 1)] = *word;
	// Only now, as the thread may be killed at any point.
	__atomic_store_n(&thread->cached_buckets, words, __ATOMIC_RELEASE);
	thread->bucket_mask = larger - 1;
}

void sums_cache_bucket(struct account_thread *thread, uint64_t key)
{
	uint64_t *cached = &thread->cached_buckets[bucket_place(key) & thread->bucket_mask];
	if (*cached && *cached >> CACHED_COUNT_BITS != key && thread->bucket_mask < MOST_CACHED_BUCKETS - 1) {
		grow_cache(thread);
		cached = &thread->cached_buckets[bucket_place(key) & thread->bucket_mask];
	}
	uint64_t former = *cached >> CACHED_COUNT_BITS, count = *cached % (1 << CACHED_COUNT_BITS);
	uint64_t *shared = count ? &row_of(thread, former / ROW_BUCKETS)->counts[former % ROW_BUCKETS] : NULL;
	*cached = key << CACHED_COUNT_BITS | 1;
	if (shared)
		__atomic_fetch_add(shared, count, __ATOMIC_RELAXED);
	thread->has_worked = true;
}

static void clear_words(void *memory, size_t size)
{
	for (size_t i = 0; memory && i < size / sizeof(uint64_t); i++)
		((uint64_t *)memory)[i] = 0;
}

static void clear_details(struct region_details *details, const struct account_settings *settings)
{
	details->units = details->calls_without_units = details->least_slow = 0;
	clear_words(details->grouped_selves, settings->channel_count * sizeof(uint64_t));
	for (struct kept_call *kept = details->kept; kept; kept = kept->next)
		kept->rank = 0;
}

void sums_clear(struct account_thread *thread)
{
	const struct account_settings *settings = &thread->family->settings;
	for (struct region_sums *sums = thread->first_sums; sums; sums = sums->next) {
		clear_words(sums, offsetof(struct region_sums, number));
		clear_words(sums->events, event_sums_size(settings));
		sums->quiet_min = UINT64_MAX;
		sums->share_at = sums->doubts = 0;
		if (sums->details)
			clear_details(sums->details, settings);
	}
	for (struct call_node *node = thread->root.next; node; node = node->next) {
		node->calls = node->time = 0;
		clear_words(node->events, 2 * sizeof(uint64_t) * settings->channel_count);
	}
	clear_words(thread->cached_buckets, (thread->bucket_mask + 1) * sizeof(uint64_t));
}
