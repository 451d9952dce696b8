// What a table says of a region's calls: their groups, and the slowest of them.
#pragma once

#include "report/report.h"

// Writes nothing for a region that has neither.
void write_calls(const struct report *report, const struct region_result *region, FILE *stream);
void write_slowest(const struct report *report, const struct region_result *region, FILE *stream);
