// A row for each benchmark of --benchmarks.
#pragma once

#include "report/report.h"

void write_benchmarks(const struct report *report, const struct region_result **regions, FILE *stream);
