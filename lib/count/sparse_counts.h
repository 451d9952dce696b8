// A count for each path, most of which are 0.
#pragma once

#include "base/containers.h"
#include "base/hints.h"

enum { CHUNK_BITS = 6, CHUNK_COUNTS = 1 << CHUNK_BITS };

// Zeroed, it is empty.
struct sparse_counts {
	uint64_t **chunks; // array, of which each may be NULL
	size_t size;	   // Of its memory.
};

// NULL if it is 0, and has no memory yet.
HOT_PATH uint64_t *sparse_counts_find(const struct sparse_counts *counts, uint32_t index)
{
	uint64_t *chunk = index / CHUNK_COUNTS < arrlenu(counts->chunks) ? counts->chunks[index / CHUNK_COUNTS] : NULL;
	return chunk ? &chunk[index % CHUNK_COUNTS] : NULL;
}

uint64_t *sparse_counts_at(struct sparse_counts *counts, uint32_t index);
// Makes `chunks` long enough for so many counts.
void sparse_counts_reserve(struct sparse_counts *counts, size_t count);
void sparse_counts_add(struct sparse_counts *into, const struct sparse_counts *from);
void sparse_counts_release(struct sparse_counts *counts);
// The first index from this one on that has a count, or UINT32_MAX.
uint32_t sparse_counts_next(const struct sparse_counts *counts, uint32_t index);

#define FOR_EACH_COUNT(index, counts)                                                                                  \
	for (uint32_t index = 0; (index = sparse_counts_next(counts, index)) != UINT32_MAX; index++)

// For an index that has a count.
static inline uint64_t sparse_counts_get(const struct sparse_counts *counts, uint32_t index)
{
	return counts->chunks[index / CHUNK_COUNTS][index % CHUNK_COUNTS];
}
