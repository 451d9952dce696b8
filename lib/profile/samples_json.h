// A profile's "samples" in JSON.
#pragma once

#include "profile/profile.h"

#include <jansson.h>

json_t *samples_to_json(const struct samples *samples);
MUST_CHECK struct error *samples_read(struct profile *profile, const json_t *object); // `object` may be NULL.
