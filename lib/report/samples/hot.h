// Samples, as a ranking of functions.
#pragma once

#include "report/report.h"

// Writes nothing for a profile without samples.
void write_samples(const struct report *report, FILE *stream);
// Sentences on why the shares may be off. The caller frees them.
char **sampling_warnings(const struct samples *samples);
