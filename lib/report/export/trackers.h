// The input of tools that keep a history of benchmarks. They have no way to say "not measured", so that is left out.
#pragma once

#include "report/report.h"

void write_benchstat(const struct report *report, FILE *stream);
void write_bencher(const struct report *report, FILE *stream);
void write_github(const struct report *report, FILE *stream);
