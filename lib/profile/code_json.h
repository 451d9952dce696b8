// A region's "functions" in JSON. Addresses are text, as not every one fits a JSON number.
#pragma once

#include "base/error.h"
#include "profile/code.h"

#include <jansson.h>
#include <stdio.h>

void code_write_json(const struct code_function *array, FILE *stream);
// `list` may be NULL. The caller frees the array *out, even after an error.
MUST_CHECK struct error *code_read_json(const json_t *list, struct code_function **out);
