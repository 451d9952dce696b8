// Cachegrind's caches: virtual addresses, true LRU, allocation on writes, and a last level behind the other two.
#pragma once

#include "profile/simulation.h"

#include <stdbool.h>
#include <stddef.h>

enum { HINTS = 1 << 13 };
// Marks the address of an instruction that is fetched.
#define FETCHED (UINT64_C(1) << 62)

struct cache_level {
	uint64_t set_mask;
	uint32_t ways, first_way;
};

// Nearly every access hits the first level. There a hint tells which way to look at, and a hit only notes the time.
// So no branch depends on the line's place in its set, which no CPU would predict.
struct hierarchy {
	uint32_t hints[HINTS];	    // By the low bits of a line's number.
	uint64_t *starts, *used_at; // By way, of both first levels: the address of its line, and the clock then.
	uint64_t *last_lines;	    // Their numbers. In each set the latest comes first.
	uint64_t clock;
	struct cache_level data, code, last;
	unsigned line_bits;
};

// The size of a line and the numbers of sets are powers of two.
void hierarchy_init(struct hierarchy *hierarchy, const struct cache_model *model);
void hierarchy_deinit(struct hierarchy *hierarchy);
// `to` has the same model.
void hierarchy_copy(struct hierarchy *to, const struct hierarchy *from);
// Each uses the lines of an access in one level, and tells whether any was missing.
bool hierarchy_misses_first(struct hierarchy *hierarchy, uint64_t address, uint32_t size);
bool hierarchy_misses_last(struct hierarchy *hierarchy, uint64_t address, uint32_t size);

static inline uint64_t *hierarchy_last_set(const struct hierarchy *hierarchy, uint64_t line)
{
	return hierarchy->last_lines + (line & hierarchy->last.set_mask) * hierarchy->last.ways;
}
