#include "profile/fields.h"

#include "base/containers.h"
#include "base/text.h"
#include "profile/json_input.h"
#include "profile/json_output.h"

struct error *field_type_error(const char *key, const char *expected)
{
	return error_new("\"%s\" is not %s", key, expected);
}

struct error *field_check_list(const char *key, const json_t *value)
{
	return json_is_absent(value) || json_is_array(value) ? NULL : field_type_error(key, "a list");
}

static struct error *read_list(const struct field *field, const json_t *list, void *into)
{
	TRY(field_check_list(field->key, list));
	FOR_JSON_ITEMS(item, list) {
		if (field->type == FIELD_NUMBERS && (json_is_null(item) || json_to_number(item) >= 0))
			arrput(*(double **)into, json_to_number(item));
		else if (field->type == FIELD_TEXTS && json_is_string(item))
			arrput(*(char ***)into, text_copy(json_string_value(item)));
		else
			return field_type_error(field->key, field->type == FIELD_TEXTS ? "a list of text"
										       : "a list of numbers from 0 up");
	}
	return NULL;
}

struct error *fields_read(const json_t *object, const struct field *fields, void *record)
{
	for (const struct field *field = fields; field->type; field++) {
		const json_t *value = json_object_get(object, field->key);
		void *into = (char *)record + field->offset;
		if (json_is_absent(value))
			continue;
		if (field->type == FIELD_NUMBER && !(json_to_number(value) >= 0))
			return field_type_error(field->key, "a number from 0 up");
		if (field->type == FIELD_TEXT && !json_is_string(value))
			return field_type_error(field->key, "text");
		if (field->type == FIELD_NUMBER)
			*(double *)into = json_to_number(value);
		else if (field->type == FIELD_TEXT)
			*(char **)into = text_copy(json_string_value(value));
		else if (field->type == FIELD_FLAG)
			*(bool *)into = json_is_true(value);
		else
			TRY(read_list(field, value, into));
	}
	return NULL;
}

static json_t *json_from_field(enum field_type type, const void *value)
{
	if (type == FIELD_NUMBER)
		return json_from_number(*(const double *)value);
	if (type == FIELD_TEXT)
		return json_from_text(*(char *const *)value);
	if (type == FIELD_FLAG)
		return json_boolean(*(const bool *)value);
	json_t *list = json_array();
	if (type == FIELD_NUMBERS) {
		FOR_EACH(number, *(double *const *)value)
			json_array_append_new(list, json_from_number(*number));
	} else {
		FOR_EACH(text, *(char **const *)value)
			json_array_append_new(list, json_from_text(*text));
	}
	return list;
}

json_t *json_from_fields(json_t *object, const struct field *fields, const void *record)
{
	for (const struct field *field = fields; field->type; field++) {
		json_auto_t *value = json_from_field(field->type, (const char *)record + field->offset);
		bool unset = json_is_null(value) || json_is_false(value) ||
			     (json_is_array(value) && !json_array_size(value));
		if (!unset || !field->optional)
			json_object_set(object, field->key, value);
	}
	return object;
}
