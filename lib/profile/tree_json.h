// A profile's "tree" in JSON.
#pragma once

#include "profile/profile.h"

#include <jansson.h>

void tree_write_json(const struct profile *profile, FILE *stream);
// After the profile's events. `list` may be NULL.
MUST_CHECK struct error *tree_read(struct profile *profile, const json_t *list);
