#include "simulate/hierarchy.h"

#include "base/memory.h"

#include <string.h>

static struct cache_level level_of(struct cache_shape shape, uint32_t line, uint32_t first_way)
{
	return (struct cache_level){ shape.size / line / shape.ways - 1, shape.ways, first_way };
}

static uint32_t end_of(struct cache_level level)
{
	return level.first_way + (uint32_t)(level.set_mask + 1) * level.ways;
}

// An empty way holds line 0, which no program can use. So a level takes memory only where it is used.
void hierarchy_init(struct hierarchy *hierarchy, const struct cache_model *model)
{
	memset(hierarchy, 0, sizeof *hierarchy);
	hierarchy->data = level_of(model->l1d, model->line, 0);
	hierarchy->code = level_of(model->l1i, model->line, end_of(hierarchy->data));
	hierarchy->last = level_of(model->ll, model->line, 0);
	hierarchy->starts = allocate(end_of(hierarchy->code), sizeof *hierarchy->starts);
	hierarchy->used_at = allocate(end_of(hierarchy->code), sizeof *hierarchy->used_at);
	hierarchy->last_lines = allocate(end_of(hierarchy->last), sizeof *hierarchy->last_lines);
	hierarchy->line_bits = (unsigned)__builtin_ctz(model->line);
}

void hierarchy_deinit(struct hierarchy *hierarchy)
{
	free(hierarchy->starts);
	free(hierarchy->used_at);
	free(hierarchy->last_lines);
}

void hierarchy_copy(struct hierarchy *to, const struct hierarchy *from)
{
	memcpy(to->hints, from->hints, sizeof to->hints);
	memcpy(to->starts, from->starts, end_of(from->code) * sizeof *to->starts);
	memcpy(to->used_at, from->used_at, end_of(from->code) * sizeof *to->used_at);
	memcpy(to->last_lines, from->last_lines, end_of(from->last) * sizeof *to->last_lines);
	to->clock = from->clock;
}

// The way that has the line, or else the one that was used longest ago.
static inline uint32_t way_for(const uint64_t *starts, const uint64_t *used_at, uint32_t ways, uint64_t start)
{
	uint64_t least = UINT64_MAX;
#pragma GCC unroll 8
	for (uint32_t i = 0; i < ways; i++) {
		uint64_t rank =
			(used_at[i] * MOST_WAYS + MOST_WAYS + i) & (starts[i] == start ? MOST_WAYS - 1 : UINT64_MAX);
		least = LESSER(least, rank);
	}
	return least % MOST_WAYS;
}

static inline bool misses_first(struct hierarchy *hierarchy, const struct cache_level *level, uint64_t line)
{
	enum { USUAL_WAYS = 8 };
	uint32_t *hint = &hierarchy->hints[line % HINTS], way = *hint;
	uint64_t start = line << hierarchy->line_bits, *starts = hierarchy->starts, *used_at = hierarchy->used_at;
	if (starts[way] != start) {
		uint32_t first = level->first_way + (uint32_t)(line & level->set_mask) * level->ways;
		*hint = way = first + (level->ways == USUAL_WAYS
					       ? way_for(starts + first, used_at + first, USUAL_WAYS, start)
					       : way_for(starts + first, used_at + first, level->ways, start));
	}
	bool misses = starts[way] != start;
	starts[way] = start;
	used_at[way] = ++hierarchy->clock;
	return misses;
}

static inline bool misses_last(struct hierarchy *hierarchy, uint64_t line)
{
	uint64_t *way = hierarchy_last_set(hierarchy, line), moved = line;
	for (const uint64_t *end = way + hierarchy->last.ways; way < end; way++) {
		uint64_t found = *way;
		*way = moved;
		if (found == line)
			return false;
		moved = found;
	}
	return true;
}

static uint64_t further_lines(const struct hierarchy *hierarchy, uint64_t address, uint32_t size)
{
	return ((address & ((UINT64_C(1) << hierarchy->line_bits) - 1)) + size - 1) >> hierarchy->line_bits;
}

bool hierarchy_misses_first(struct hierarchy *hierarchy, uint64_t address, uint32_t size)
{
	const struct cache_level *level = address & FETCHED ? &hierarchy->code : &hierarchy->data;
	bool misses = false;
	for (uint64_t i = 0, further = further_lines(hierarchy, address, size); i <= further; i++)
		misses |= misses_first(hierarchy, level, (address >> hierarchy->line_bits) + i);
	return misses;
}

bool hierarchy_misses_last(struct hierarchy *hierarchy, uint64_t address, uint32_t size)
{
	bool misses = false;
	for (uint64_t i = 0, further = further_lines(hierarchy, address, size); i <= further; i++)
		misses |= misses_last(hierarchy, ((address & ~FETCHED) >> hierarchy->line_bits) + i);
	return misses;
}
