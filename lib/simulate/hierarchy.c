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

static bool misses_first(struct hierarchy *hierarchy, struct cache_level level, uint64_t line)
{
	uint32_t *hint = &hierarchy->hints[line % HINTS], way = *hint;
	uint64_t start = line << hierarchy->line_bits, *starts = hierarchy->starts;
	if (starts[way] != start) {
		uint32_t first = level.first_way + (uint32_t)(line & level.set_mask) * level.ways;
		uint64_t least = UINT64_MAX;
		for (uint32_t i = first; i < first + level.ways; i++) {
			uint64_t rank = (hierarchy->used_at[i] + 1) & -(uint64_t)(starts[i] != start);
			way = rank < least ? i : way;
			least = LESSER(least, rank);
		}
		*hint = way;
	}
	bool misses = starts[way] != start;
	starts[way] = start;
	hierarchy->used_at[way] = ++hierarchy->clock;
	return misses;
}

static bool misses_last(struct hierarchy *hierarchy, uint64_t line)
{
	uint64_t *way = hierarchy->last_lines + (line & hierarchy->last.set_mask) * hierarchy->last.ways, moved = line;
	for (const uint64_t *end = way + hierarchy->last.ways; way < end; way++) {
		uint64_t found = *way;
		*way = moved;
		if (found == line)
			return false;
		moved = found;
	}
	return true;
}

enum cache_outcome hierarchy_use(struct hierarchy *hierarchy, uint64_t address, uint32_t size)
{
	unsigned bits = hierarchy->line_bits;
	uint64_t line = address >> bits, count = ((address - (line << bits) + size - 1) >> bits) + 1;
	struct cache_level level = address & FETCHED ? hierarchy->code : hierarchy->data;
	bool first = false, last = false;
	for (uint64_t i = 0; i < count; i++)
		first |= misses_first(hierarchy, level, line + i);
	if (!first)
		return CACHE_HIT;
	for (uint64_t i = 0; i < count; i++)
		last |= misses_last(hierarchy, (line & ~(FETCHED >> bits)) + i);
	return last ? CACHE_MISSES_LAST : CACHE_MISSES_FIRST;
}
