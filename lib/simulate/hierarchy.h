// Cachegrind's caches: virtual addresses, true LRU, allocation on writes, and a last level behind the other two.
#pragma once

#include "profile/simulation.h"

#include <stdbool.h>
#include <stddef.h>

enum { RECENT_LINES = 1 << 14 };

struct cached_line {
	uint64_t start;	  // Its address, or 0 for none.
	uint64_t used_at; // By the hierarchy's clock.
};

struct way {
	struct cached_line own;
	struct cached_line *line; // That, or its place among the recent, where the time is then kept.
};

// Nearly every access hits the first level. So its lines are also in a large table, by the low bits of their numbers,
// where a hit only notes the time. No branch then depends on the line's place in its set, which no CPU would predict.
struct first_level {
	struct cached_line *recent;
	struct way *sets;
	uint64_t set_mask;
	uint32_t ways;
};

struct hierarchy {
	struct first_level data, code;
	uint64_t *last_lines; // Their numbers. In each set the latest comes first.
	uint64_t last_set_mask, clock;
	uint32_t last_ways;
	unsigned line_bits;
};

// The size of a line and the numbers of sets are powers of two.
void hierarchy_init(struct hierarchy *hierarchy, const struct cache_model *model);
void hierarchy_deinit(struct hierarchy *hierarchy);
// `to` has the same model, and has not been used.
void hierarchy_copy(struct hierarchy *to, const struct hierarchy *from);
// Each uses the lines of an access in one level, and tells whether any was missing.
bool hierarchy_misses_first(struct hierarchy *hierarchy, struct first_level *level, uint64_t address, uint32_t size);
bool hierarchy_misses_last(struct hierarchy *hierarchy, uint64_t address, uint32_t size);

// The place for the line of an address, which may hold another.
static inline struct cached_line *recent_line(struct cached_line *recent, uint64_t address, unsigned line_bits)
{
	return &recent[(address >> line_bits) % RECENT_LINES];
}

static inline uint64_t *hierarchy_last_set(const struct hierarchy *hierarchy, uint64_t line)
{
	return hierarchy->last_lines + (line & hierarchy->last_set_mask) * hierarchy->last_ways;
}
