#include "simulate/hierarchy.h"

#include "base/memory.h"

#include <string.h>

static uint64_t sets_of(struct cache_shape shape, uint32_t line)
{
	return shape.size / line / shape.ways;
}

static struct first_level create_level(struct cache_shape shape, uint32_t line)
{
	return (struct first_level){ allocate(RECENT_LINES, sizeof(struct cached_line)),
				     allocate(shape.size / line, sizeof(struct cached_line)), sets_of(shape, line) - 1,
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
	free(hierarchy->data.lines);
	free(hierarchy->code.recent);
	free(hierarchy->code.lines);
	free(hierarchy->last_lines);
}

static inline uint64_t time_of(const struct first_level *level, const struct cached_line *way, unsigned line_bits)
{
	const struct cached_line *recent = recent_line(level->recent, way->start, line_bits);
	return (recent->start == way->start && way->start ? recent : way)->used_at;
}

static void copy_level(struct first_level *to, const struct first_level *from, unsigned line_bits)
{
	for (size_t i = 0; i < (from->set_mask + 1) * from->ways; i++)
		to->lines[i] = (struct cached_line){ from->lines[i].start, time_of(from, &from->lines[i], line_bits) };
}

void hierarchy_copy(struct hierarchy *to, const struct hierarchy *from)
{
	copy_level(&to->data, &from->data, from->line_bits);
	copy_level(&to->code, &from->code, from->line_bits);
	memcpy(to->last_lines, from->last_lines, (from->last_set_mask + 1) * from->last_ways * sizeof *to->last_lines);
	to->clock = from->clock;
}

static inline struct cached_line *set_of(const struct first_level *level, uint64_t start, unsigned line_bits)
{
	return level->lines + (start >> line_bits & level->set_mask) * level->ways;
}

// The way that has the line, or else the one that was used longest ago.
static inline struct cached_line *way_for(const struct first_level *level, uint32_t ways, uint64_t start,
					  unsigned line_bits)
{
	struct cached_line *set = set_of(level, start, line_bits);
	uint64_t least = UINT64_MAX;
#pragma GCC unroll 8
	for (uint32_t i = 0; i < ways; i++) {
		uint64_t rank = ((time_of(level, &set[i], line_bits) + 1) * MOST_WAYS + i) &
				(set[i].start == start ? MOST_WAYS - 1 : UINT64_MAX);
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
		for (struct cached_line *way = set_of(level, recent->start, line_bits), *end = way + level->ways;
		     recent->start && way < end; way++)
			way->used_at = way->start == recent->start ? recent->used_at : way->used_at;
		struct cached_line *way = level->ways == USUAL_WAYS ? way_for(level, USUAL_WAYS, start, line_bits)
								    : way_for(level, level->ways, start, line_bits),
				   *evicted = recent_line(level->recent, way->start, line_bits);
		misses = way->start != start;
		evicted->start = evicted->start == way->start ? 0 : evicted->start;
		way->start = start;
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
