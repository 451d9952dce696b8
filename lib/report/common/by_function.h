// What counting in software adds to tables: where the instructions went, through which calls, and where they missed.
#pragma once

#include "report/common/grid.h"
#include "report/common/numbers.h"

#define MISSING_CALLERS_NOTE                                                                                           \
	"some stacks went on where their callers were not seen, so inclusive costs (>) may be too low"
#define CUT_CONTEXTS_NOTE                                                                                              \
	"there were too many calling contexts to keep, so small ones are drawn as part of their callers"

// The tables of a region's functions: own counts, calls, and simulated misses. Each has the largest few, or `all`. One
// that the region has no counts for has no rows.
enum { FUNCTION_GRID_COUNT = 3 };
typedef struct grid (*function_grid)(const struct region_result *region, bool all);
extern const function_grid function_grids[FUNCTION_GRID_COUNT];
size_t functions_shown(size_t count, bool all);

struct short_text show_inclusive(const struct region_result *region, double inclusive); // Marked if it may be too low.
extern const char *const miss_titles[SIM_EVENT_COUNT]; // NULL for an event that is no miss.
void add_miss_titles(struct grid *grid, const char *corner);
// Its share is of `cycles`.
void add_miss_row(struct grid *grid, enum tone tone, const char *name, const double counts[SIM_EVENT_COUNT],
		  double cycles);

// A long name without its template arguments and, if need be, its parameters. The caller frees it.
char *abbreviated(const char *name);
// Says what was counted in software and what is distorted, or is NULL. The caller frees it.
char *counting_remark(const struct profile *profile);
