// The groups of a region, as the rows of a table.
#pragma once

#include "report/common/grid.h"

// Whole numbers in their own order, and other keys the costliest first. The caller frees the array.
const struct region_result **groups_in_order(const struct report *report, const struct region_result *region);
// Empty if it has no groups. Unless `lists_all`, the last row may be the sum of *left_out groups.
struct grid group_grid(const struct report *report, const struct region_result *region, bool lists_all,
		       size_t *left_out);
