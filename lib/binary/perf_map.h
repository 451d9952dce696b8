// The names that a JIT compiler gives its code: lines of "START SIZE NAME", with the numbers in hexadecimal. The text
// is untrusted, and so are the names.
#pragma once

#include "binary/span.h"

// All zeroes is an empty one.
struct perf_map {
	struct perf_map_piece *pieces; // array, sorted and disjoint
	char *names;		       // array
	bool has_dropped;	       // Older lines, to stay within bounds.
};

// Takes in the whole lines of `text`, and returns their length. Bad ones are skipped, and where two overlap, the later
// one holds.
size_t perf_map_add(struct perf_map *map, const char *text, size_t size);
// NULL if no line covers `address`. The name lasts until the next addition. `start` may be NULL.
const char *perf_map_find(const struct perf_map *map, uint64_t address, uint64_t *start);
void perf_map_release(struct perf_map *map);
