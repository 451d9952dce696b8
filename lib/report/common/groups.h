// The groups of a region, as the rows of a table.
#pragma once

#include "report/common/grid.h"

// Whole numbers in their own order, and other keys the costliest first. The caller frees the array.
const struct region_result **groups_in_order(const struct report *report, const struct region_result *region);

struct group_table {
	struct grid grid; // Empty if there are no groups.
	char **remarks;	  // array of owned sentences
};
// Unless `lists_all`, the last row may be the sum of many groups. It is laid out for a terminal of `width`, unless that
// is 0.
struct group_table group_table(const struct report *report, const struct region_result *region, bool lists_all,
			       size_t width);
