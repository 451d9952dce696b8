// Samples, as a ranking of functions.
#pragma once

#include "report/report.h"

// Writes nothing for a profile without samples.
void write_samples(const struct report *report, FILE *stream);
// Sentences on why the shares may be off. The caller frees them.
char **sampling_warnings(const struct samples *samples);
// How many calls --over has kept, or NULL if it was not given or kept none. The caller frees it.
char *slow_calls_remark(const struct samples *samples);
// Whether it stands for the JIT code of processes that wrote no perf map.
bool lacks_perf_map(const struct sampled_function *function);
