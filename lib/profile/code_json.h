// The counted code of a region in JSON.
#pragma once

#include "profile/profile.h"

#include <jansson.h>

// Writes more members of the region's object: "functions" and "contexts", if it has them.
void code_write_json(const struct region_result *region, FILE *stream);
// From the region's object. What was read stays in `region` even after an error.
MUST_CHECK struct error *code_read_json(const json_t *object, struct region_result *region);
