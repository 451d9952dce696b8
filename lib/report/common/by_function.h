// What counting in software adds to tables: where the instructions went, and where they changed.
#pragma once

#include "report/common/grid.h"

// Counts by function, and their changes: the largest few and the sum of the rest, or `all`. Without any, no rows.
struct grid function_grid(const struct region_result *region, bool all);
struct grid growth_grid(const struct region_pair *pair, enum code_event work, bool all);
// A long name without its template arguments and, if need be, its parameters. The caller frees it.
char *abbreviated(const char *name);
const char *function_status(const struct function_change *function);
// The functions behind a limit that was exceeded, or NULL. The caller frees it.
char *gate_blame(const struct gate_result *gate);
// Says what was counted in software and what is distorted, or is NULL. The caller frees it.
char *counting_remark(const struct profile *profile);
