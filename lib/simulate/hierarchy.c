#include "simulate/hierarchy.h"

#include "base/memory.h"

#include <string.h>

// An empty way holds line 0, which no program can use. So a level takes memory only where it is used.
static struct cache_level level_of(struct cache_shape shape, uint32_t line)
{
	uint64_t sets = shape.size / line / shape.ways, *ways = allocate(sets * shape.ways, sizeof *ways);
	return (struct cache_level){ ways, ways + sets, sets - 1, shape.ways - 1 };
}

void hierarchy_init(struct hierarchy *hierarchy, const struct cache_model *model)
{
	hierarchy->first[CACHE_DATA] = level_of(model->l1d, model->line);
	hierarchy->first[CACHE_CODE] = level_of(model->l1i, model->line);
	hierarchy->last = level_of(model->ll, model->line);
	hierarchy->line_bits = (unsigned)__builtin_ctz(model->line);
}

void hierarchy_deinit(struct hierarchy *hierarchy)
{
	free(hierarchy->first[CACHE_DATA].latest);
	free(hierarchy->first[CACHE_CODE].latest);
	free(hierarchy->last.latest);
}

static void copy_level(const struct cache_level *to, const struct cache_level *from)
{
	memcpy(to->latest, from->latest, (from->set_mask + 1) * (from->older_ways + 1) * sizeof *to->latest);
}

void hierarchy_copy(struct hierarchy *to, const struct hierarchy *from)
{
	copy_level(&to->first[CACHE_DATA], &from->first[CACHE_DATA]);
	copy_level(&to->first[CACHE_CODE], &from->first[CACHE_CODE]);
	copy_level(&to->last, &from->last);
}
