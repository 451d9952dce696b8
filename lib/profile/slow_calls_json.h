// The slowest calls of a region, as JSON.
#pragma once

#include "profile/profile.h"

#include <jansson.h>

json_t *json_from_slow_call(const struct profile *profile, const struct slow_call *call);
// `list` may be NULL.
MUST_CHECK struct error *slow_calls_read(const struct profile *profile, const json_t *list,
					 struct region_result *region);
