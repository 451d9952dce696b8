// What the threads of a run have counted since that was last added to the regions' counts. It is kept by the set of
// regions that was open, so that a path is counted once however many those are.
#pragma once

#include "account/summary.h"
#include "count/call_stacks.h"
#include "count/sparse_counts.h"

struct region_set_counts {
	struct sparse_counts paths, costs;
	uint64_t hash;
};

struct recent_counts {
	struct path_table *paths;
	struct call_tree tree;
	// Arrays, by the number of a set. The first is empty.
	uint32_t **sets;
	struct region_set_counts *counts;
	struct address_map sets_by_hash;
	size_t size, most_contexts; // The first is that of the memory of `counts`.
	uint64_t records;	    // That have been replayed.
	// A set that stays for long has its counts in the paths' digests for a while, which is quicker.
	uint32_t digest_set;
	uint64_t sparse_records;      // In long runs, since that was chosen.
	struct call_stacks **threads; // array: all that have contexts in the tree
};

// It must stay where it is.
void recent_counts_init(struct recent_counts *recent, struct path_table *paths);
void recent_counts_release(struct recent_counts *recent);
// Moves the counts of the digests to their set.
void recent_counts_empty_digests(struct recent_counts *recent);
// After that: begins anew, which changes the numbers of sets and contexts.
void recent_counts_renew(struct recent_counts *recent);
// Whether that is due, to keep their memory and their 32-bit counts within bounds.
bool recent_counts_are_full(const struct recent_counts *recent);
uint32_t recent_counts_add_set(struct recent_counts *recent, const uint32_t *regions, uint64_t hash);
uint64_t *recent_counts_add_chunk(struct recent_counts *recent, struct sparse_counts *counts, uint32_t index);
// After so many records of a set that does not count in the digests.
void recent_counts_note_run(struct recent_counts *recent, uint32_t set, size_t records);

HOT_PATH uint32_t recent_counts_set(struct recent_counts *recent, struct open_regions open)
{
	if (!arrlen(open.regions))
		return 0;
	uintptr_t number = (uintptr_t)address_map_get(&recent->sets_by_hash, open.set);
	return LIKELY(number) ? (uint32_t)number : recent_counts_add_set(recent, open.regions, open.set);
}

// `counts` is one of its own.
HOT_PATH uint64_t *recent_counts_at(struct recent_counts *recent, struct sparse_counts *counts, uint32_t index)
{
	uint64_t *count = sparse_counts_find(counts, index);
	return LIKELY(count) ? count : recent_counts_add_chunk(recent, counts, index);
}
