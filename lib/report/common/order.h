// The order of regions.
#pragma once

#include "report/report.h"

// The event that ranks regions: time, or instructions where time is distorted.
size_t leading_event(const struct profile *profile);
// The caller frees the array.
const struct region_result **regions_in_order(const struct report *report);
// `key` is "name", "calls", "self", or an event; numbers fall unless `reverse`.
MUST_CHECK struct error *report_sort(struct profile *profile, const char *key, bool reverse);
