#include "count/recent_counts.h"

enum { MOST_CONTEXTS = 1 << 18, MOST_COUNTS_SIZE = 64 << 20 };
#define MOST_RECORDS (UINT64_C(1) << 31)

static void begin(struct recent_counts *recent)
{
	call_tree_init(&recent->tree, (uint32_t *const *const *)&recent->sets);
	arrput(recent->sets, NULL);
	arrput(recent->counts, (struct region_set_counts){ 0 });
}

void recent_counts_init(struct recent_counts *recent, struct path_table *paths)
{
	*recent = (struct recent_counts){ .paths = paths, .most_contexts = MOST_CONTEXTS };
	begin(recent);
}

void recent_counts_release(struct recent_counts *recent)
{
	for (size_t set = 0; set < arrlenu(recent->sets); set++) {
		sparse_counts_release(&recent->counts[set].paths);
		sparse_counts_release(&recent->counts[set].costs);
		arrfree(recent->sets[set]);
	}
	call_tree_release(&recent->tree);
	address_map_clear(&recent->sets_by_hash);
	arrfree(recent->sets);
	arrfree(recent->counts);
	arrfree(recent->threads);
}

uint32_t recent_counts_add_set(struct recent_counts *recent, const uint32_t *regions, uint64_t hash)
{
	uintptr_t number = arrlenu(recent->sets);
	arrput(recent->sets, COPY_OF((uint32_t *)regions));
	arrput(recent->counts, (struct region_set_counts){ .hash = hash });
	address_map_add(&recent->sets_by_hash, hash, (void *)number);
	return (uint32_t)number;
}

uint64_t *recent_counts_add_chunk(struct recent_counts *recent, struct sparse_counts *counts, uint32_t index)
{
	recent->size -= counts->size;
	uint64_t *count = sparse_counts_at(counts, index);
	recent->size += counts->size;
	return count;
}

void recent_counts_empty_digests(struct recent_counts *recent)
{
	struct path_digest *digests = recent->paths->digests;
	for (uint32_t path = 0; path < arrlenu(digests); path++) {
		if (digests[path].count)
			*recent_counts_at(recent, &recent->counts[recent->digest_set].paths, path) +=
				digests[path].count;
		digests[path].count = 0;
	}
}

// Emptying the digests takes a step for each path, so a set gets them only after more records than that.
void recent_counts_note_run(struct recent_counts *recent, uint32_t set, size_t records)
{
	if ((recent->sparse_records += records) <= 2 * arrlenu(recent->paths->digests))
		return;
	recent_counts_empty_digests(recent);
	recent->digest_set = set;
	recent->sparse_records = 0;
}

bool recent_counts_are_full(const struct recent_counts *recent)
{
	return arrlenu(recent->tree.contexts) >= recent->most_contexts || recent->size >= MOST_COUNTS_SIZE ||
	       recent->records >= MOST_RECORDS;
}

struct set_renewal {
	struct recent_counts *recent;
	const struct recent_counts *former;
};

static uint32_t renumber_set(void *context, uint32_t set)
{
	const struct set_renewal *sets = context;
	return recent_counts_set(sets->recent,
				 (struct open_regions){ .regions = sets->former->sets[set],
							.set = sets->former->counts[set].hash & INT64_MAX });
}

void recent_counts_renew(struct recent_counts *recent)
{
	struct recent_counts former = *recent;
	*recent = (struct recent_counts){ .paths = former.paths, .threads = TAKE(former.threads) };
	begin(recent);
	SCOPED(free) uint32_t *places = allocate(arrlenu(former.tree.contexts), sizeof *places);
	struct tree_renewal renewal = { &former.tree, places, renumber_set, &(struct set_renewal){ recent, &former } };
	FOR_EACH(calls, recent->threads)
		call_stacks_renew(*calls, &renewal);
	recent->most_contexts = MOST_CONTEXTS + 2 * arrlenu(recent->tree.contexts);
	recent_counts_release(&former);
}
