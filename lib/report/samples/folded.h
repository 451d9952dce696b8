// Folded stacks, for flame graphs.
#pragma once

#include "report/report.h"

// Of the samples; without any, of the regions' self time in nanoseconds.
void write_folded(const struct report *report, FILE *stream);
void write_frame(const char *name, bool is_first, FILE *stream); // One of a line.
