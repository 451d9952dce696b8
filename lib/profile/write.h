// Writing a profile as JSON.
#pragma once

#include "profile/profile.h"

#include <jansson.h>

// Adds what is derived from the figures to the JSON object of a region, and to its "groups" and "slowest".
typedef void (*region_extender)(const struct profile *profile, const struct region_result *region, json_t *object);
void profile_write_json(const struct profile *profile, region_extender extend, FILE *stream); // `extend` may be NULL.
