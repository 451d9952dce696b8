// Cachegrind's caches: virtual addresses, true LRU, allocation on writes, and a last level behind the other two.
#pragma once

#include "profile/simulation.h"

#include <stdbool.h>
#include <stddef.h>

// Lines go by their numbers, which are addresses without the bits inside a line.
struct cache_level {
	uint64_t *latest; // The line that each set has used last. A hit on it changes nothing.
	uint64_t *older;  // The other ways of each set, the latest first.
	uint64_t set_mask;
	uint32_t older_ways;
};

enum first_level { CACHE_DATA, CACHE_CODE };

struct hierarchy {
	struct cache_level first[2], last;
	unsigned line_bits;
};

enum cache_outcome { CACHE_HIT, CACHE_MISSES_FIRST, CACHE_MISSES_LAST };

// The size of a line and the numbers of sets are powers of two.
void hierarchy_init(struct hierarchy *hierarchy, const struct cache_model *model);
void hierarchy_deinit(struct hierarchy *hierarchy);
// `to` has the same model.
void hierarchy_copy(struct hierarchy *to, const struct hierarchy *from);

// Returns whether it missed.
static inline bool cache_level_use(const struct cache_level *level, uint64_t line)
{
	uint64_t set = line & level->set_mask, moved = level->latest[set];
	if (moved == line)
		return false;
	level->latest[set] = line;
	uint64_t *way = level->older + set * level->older_ways;
	for (const uint64_t *end = way + level->older_ways; way < end; way++) {
		uint64_t found = *way;
		*way = moved;
		if (found == line)
			return false;
		moved = found;
	}
	return true;
}

// An access to `count` lines that follow each other misses at most once in each level.
static inline enum cache_outcome hierarchy_use(const struct hierarchy *hierarchy, enum first_level level, uint64_t line,
					       uint64_t count)
{
	bool misses_first = false, misses_last = false;
	for (uint64_t i = 0; i < count; i++)
		misses_first |= cache_level_use(&hierarchy->first[level], line + i);
	if (!misses_first)
		return CACHE_HIT;
	for (uint64_t i = 0; i < count; i++)
		misses_last |= cache_level_use(&hierarchy->last, line + i);
	return misses_last ? CACHE_MISSES_LAST : CACHE_MISSES_FIRST;
}
