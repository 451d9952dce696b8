// What a limit is about: which regions, and which of their figures.
#pragma once

#include "compare/limit.h"
#include "metric/derived.h"

enum { EVENT_METRIC = -3, EVENT_CALLS = -2, EVENT_UNKNOWN = -1 };

struct subject {
	char *region;	       // NULL for all. The caller frees it.
	ptrdiff_t event;       // An index, or one of those above.
	struct derived metric; // For EVENT_METRIC, without a value.
};

// The event is the longest ending of the limit's subject that the profile has.
struct subject subject_of(const struct limit *limit, const struct profile *profile);
// Fails if the profile has no such event or metric, or the figure has no such basis.
MUST_CHECK struct error *subject_check(const struct limit *limit, const struct profile *profile);
// One value for each run that has it; NULL for none. Adds to *marks. The caller frees the array.
double *metric_run_values(const struct profile *profile, const struct region_result *region, const char *key,
			  unsigned *marks);
