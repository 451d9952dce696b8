// A count for each path, most of which are 0.
#pragma once

#include "base/containers.h"

enum { CHUNK_BITS = 6, CHUNK_COUNTS = 1 << CHUNK_BITS };

// Zeroed, it is empty.
struct sparse_counts {
	uint64_t **chunks; // array, of which each may be NULL
	size_t size;	   // Of its memory.
};

uint64_t *sparse_counts_at(struct sparse_counts *counts, uint32_t index);
// Makes `chunks` long enough for so many counts.
void sparse_counts_reserve(struct sparse_counts *counts, size_t count);
void sparse_counts_add(struct sparse_counts *into, const struct sparse_counts *from);
void sparse_counts_release(struct sparse_counts *counts);
