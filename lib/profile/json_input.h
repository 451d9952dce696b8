// Parsing JSON with jansson, with errors in words for users.
#pragma once

#include "base/error.h"

#include <jansson.h>
#include <math.h>

// Takes UTF-8, or the encoding that a byte-order mark names. `text` has a NUL after its `size` bytes. Every number
// becomes a real. On success the caller owns *out.
MUST_CHECK struct error *json_parse(const char *text, size_t size, json_t **out);

// Like jansson's own accessors, these accept NULL, which stands for a member that is absent.
static inline bool json_is_absent(const json_t *value)
{
	return !value || json_is_null(value);
}

// NaN for what is not a number.
static inline double json_to_number(const json_t *value)
{
	return json_is_number(value) ? json_number_value(value) : NAN;
}

static inline double json_number_at(const json_t *object, const char *key)
{
	return json_to_number(json_object_get(object, key));
}

// NULL for what is not text.
static inline const char *json_text_at(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

// One that is `optional` and absent is 0.
MUST_CHECK struct error *json_read_count(const json_t *object, const char *key, bool optional, double *out);

unsigned json_to_marks(const json_t *list);

// `item` is each item of `list` in turn. What is not a list has none. The outer loop only declares the index.
#define FOR_JSON_ITEMS(item, list)                                                                                     \
	for (size_t item##_index = 0, item##_once = 1; item##_once; item##_once = 0)                                   \
		for (const json_t *item; (item = json_array_get(list, item##_index)); item##_index++)
