// The callers and the calling contexts of a region's functions in JSON.
#pragma once

#include "profile/profile.h"

#include <jansson.h>

// A map from names to indexes of functions, which must not change meanwhile.
struct function_name {
	char *key;
	ptrdiff_t value; // Negative if several have the name.
};
struct function_name *function_names_create(const struct code_function *array);
void function_names_free(struct function_name *names);
DEFINE_SCOPED(function_names_free, struct function_name *)

// These write more members of an object: of one of the functions in `array`, and of the region.
void calls_write_json(const struct code_function *array, const struct code_function *function,
		      struct function_name *names, FILE *stream);
void contexts_write_json(const struct code_context *contexts, FILE *stream);

// From the region's object. Its functions have been read, and are still in the order of the file.
MUST_CHECK struct error *call_graph_read_json(const json_t *object, struct region_result *region);
