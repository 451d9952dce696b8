// Tables that tie JSON keys to the members of a structure, for both the reader and the writer.
#pragma once

#include "base/error.h"

#include <jansson.h>

enum field_type { FIELD_END, FIELD_NUMBER, FIELD_NUMBERS, FIELD_TEXT, FIELD_TEXTS, FIELD_FLAG };

struct field {
	const char *key;
	size_t offset;
	enum field_type type;
	bool optional; // Left out when it is null, false or empty.
};

// `fields` ends with FIELD_END. Keys that are absent leave their members alone.
MUST_CHECK struct error *fields_read(const json_t *object, const struct field *fields, void *record);
// Adds the fields of `record` to `object`, and returns it.
json_t *json_from_fields(json_t *object, const struct field *fields, const void *record);

// Says that the value of `key` is not what was `expected`, such as "a list".
struct error *field_type_error(const char *key, const char *expected);
// Fails unless the value of `key` is a list or is absent.
MUST_CHECK struct error *field_check_list(const char *key, const json_t *value);
