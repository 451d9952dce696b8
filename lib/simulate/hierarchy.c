#include "simulate/hierarchy.h"

#include "base/hints.h"
#include "base/memory.h"

#include <string.h>

static uint64_t sets_of(struct cache_shape shape, uint32_t line)
{
	return shape.size / line / shape.ways;
}

static struct first_level create_level(struct cache_shape shape, uint32_t line)
{
	struct way *ways = allocate(shape.size / line, sizeof *ways);
	for (size_t i = 0; i < shape.size / line; i++)
		ways[i].line = &ways[i].own;
	return (struct first_level){ allocate(RECENT_LINES, sizeof(struct cached_line)), ways, sets_of(shape, line) - 1,
				     shape.ways };
}

// An empty way holds line 0, which no program can use. So a level takes memory only where it is used.
void hierarchy_init(struct hierarchy *hierarchy, const struct cache_model *model)
{
	*hierarchy = (struct hierarchy){ .data = create_level(model->l1d, model->line),
					 .code = create_level(model->l1i, model->line),
					 .last_lines = allocate(model->ll.size / model->line, sizeof(uint64_t)),
					 .last_set_mask = sets_of(model->ll, model->line) - 1,
					 .last_ways = model->ll.ways,
					 .line_bits = (unsigned)__builtin_ctz(model->line) };
}

void hierarchy_deinit(struct hierarchy *hierarchy)
{
	free(hierarchy->data.recent);
	free(hierarchy->data.sets);
	free(hierarchy->code.recent);
	free(hierarchy->code.sets);
	free(hierarchy->last_lines);
}

static void copy_level(struct first_level *to, const struct first_level *from)
{
	for (size_t i = 0; i < (from->set_mask + 1) * from->ways; i++)
		to->sets[i].own = *from->sets[i].line;
}

void hierarchy_copy(struct hierarchy *to, const struct hierarchy *from)
{
	copy_level(&to->data, &from->data);
	copy_level(&to->code, &from->code);
	memcpy(to->last_lines, from->last_lines, (from->last_set_mask + 1) * from->last_ways * sizeof *to->last_lines);
	to->clock = from->clock;
}

// The way that has the line, or else the one that was used longest ago.
HOT_PATH struct way *way_for(const struct first_level *level, uint32_t ways, uint64_t start, unsigned line_bits)
{
	struct way *set = level->sets + (start >> line_bits & level->set_mask) * ways;
	uint64_t least = UINT64_MAX;
#pragma GCC unroll 8
	for (uint32_t i = 0; i < ways; i++) {
		if (UNLIKELY(set[i].own.start == start))
			return &set[i];
		uint64_t rank = set[i].line->used_at * MOST_WAYS + i;
		least = LESSER(least, rank);
	}
	return &set[least % MOST_WAYS];
}

static inline bool misses_first(struct hierarchy *hierarchy, struct first_level *level, uint64_t line)
{
	enum { USUAL_WAYS = 8 };
	const unsigned line_bits = hierarchy->line_bits;
	uint64_t start = line << line_bits;
	struct cached_line *recent = recent_line(level->recent, start, line_bits);
	bool misses = false;
	if (recent->start != start) {
		if (UNLIKELY(recent->start)) {
			struct way *displaced = way_for(level, level->ways, recent->start, line_bits);
			*displaced = (struct way){ *recent, &displaced->own };
		}
		struct way *way = level->ways == USUAL_WAYS ? way_for(level, USUAL_WAYS, start, line_bits)
							    : way_for(level, level->ways, start, line_bits);
		misses = way->own.start != start;
		way->line->start = 0;
		*way = (struct way){ { start, 0 }, start ? recent : &way->own };
	}
	*recent = (struct cached_line){ start, ++hierarchy->clock };
	return misses;
}

static inline bool misses_last(struct hierarchy *hierarchy, uint64_t line)
{
	uint64_t *way = hierarchy_last_set(hierarchy, line), moved = line;
	for (const uint64_t *end = way + hierarchy->last_ways; way < end; way++) {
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

bool hierarchy_misses_first(struct hierarchy *hierarchy, struct first_level *level, uint64_t address, uint32_t size)
{
	bool misses = false;
	for (uint64_t i = 0, further = further_lines(hierarchy, address, size); i <= further; i++)
		misses |= misses_first(hierarchy, level, (address >> hierarchy->line_bits) + i);
	return misses;
}

bool hierarchy_misses_last(struct hierarchy *hierarchy, uint64_t address, uint32_t size)
{
	bool misses = false;
	for (uint64_t i = 0, further = further_lines(hierarchy, address, size); i <= further; i++)
		misses |= misses_last(hierarchy, (address >> hierarchy->line_bits) + i);
	return misses;
}
