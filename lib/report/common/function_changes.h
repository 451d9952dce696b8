// The functions behind a change or a failed limit, in tables and in words.
#pragma once

#include "report/common/grid.h"

struct growth_table {
	struct grid grid; // The largest few changes and the sum of the rest, or all. Without any, no rows.
	char **paths;	  // array: a sentence for each of the few that grew the most, which names its callers
};
// It is per unit or per call where those differ. The caller releases both members.
struct growth_table growth_table(const struct region_pair *pair, enum code_event work, bool all);
bool growth_is_shown(enum code_event work); // Without -V.
const char *function_status(const struct function_change *function);
// The functions behind a limit that was exceeded, or NULL. The caller frees it.
char *gate_blame(const struct gate_result *gate);
