// Limits that no region of a run could match, found before the run.
#pragma once

#include "options.h"

// `events` has the run's events and metrics.
MUST_CHECK struct error *limits_check_regions(const struct limit *limits, const struct profile *events,
					      const struct measure_options *measure);
