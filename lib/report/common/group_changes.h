// Which changes of a region's groups people are shown.
#pragma once

#include "report/report.h"

struct group_change {
	const struct region_pair *group;
	const struct change_row *row;
};

// Of each of the first groups, its clear changes, or else the row for its usual cost. *left_out is the number of groups
// that have no row here. The caller frees the array.
struct group_change *group_changes(const struct report *report, const struct region_pair *pair, bool lists_all,
				   size_t *left_out);
// An array of owned sentences, on the groups that are new, have vanished, or were left out.
char **group_change_remarks(const struct region_pair *pair, bool lists_all, size_t left_out);
