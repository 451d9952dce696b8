#include "profile/json_output.h"

#include "base/text.h"
#include "profile/profile.h"
#include "profile/spelling.h"

static bool is_integer(double number)
{
	return number == rint(number) && fabs(number) < 0x1p63;
}

json_t *json_from_number(double number)
{
	if (!isfinite(number))
		return json_null();
	return is_integer(number) ? json_integer((json_int_t)number) : json_real(number);
}

json_t *json_from_text(const char *text)
{
	SCOPED(free) char *valid = text ? text_as_utf8(text) : NULL;
	return valid ? json_string(valid) : json_null();
}

json_t *json_from_bytes(const char *bytes)
{
	SCOPED(free) char *valid = bytes ? spell_bytes(bytes) : NULL;
	return valid ? json_string(valid) : json_null();
}

json_t *json_from_marks(unsigned marks)
{
	json_t *list = json_array();
	for (unsigned bit = 0; bit < MARK_COUNT; bit++)
		if (marks & 1U << bit)
			json_array_append_new(list, json_string(mark_names[bit]));
	return list;
}

void json_set_named(json_t *object, const char *name, json_t *value)
{
	SCOPED(free) char *key = text_as_utf8(name);
	json_object_set_new(object, key, value);
}

void json_write_head(json_t *head, FILE *stream)
{
	const char *key;
	json_t *value;
	fputs("{\n", stream);
	json_object_foreach(head, key, value) {
		fprintf(stream, " \"%s\": ", key);
		json_dumpf(value, stream, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
		fputs(",\n", stream);
	}
}

void json_begin_regions(FILE *stream)
{
	fputs(" \"regions\": [", stream);
}

void json_begin_region(json_t *members, bool is_first, FILE *stream)
{
	fputs(is_first ? "\n  {" : ",\n  {", stream);
	json_dumpf(members, stream, JSON_REAL_PRECISION(15) | JSON_EMBED);
	json_decref(members);
}

void json_end_region(FILE *stream)
{
	fputc('}', stream);
}

void json_write_end(FILE *stream)
{
	fputs("\n ]\n}\n", stream);
}

void json_print_number(const char *before, double number, FILE *stream)
{
	fputs(before, stream);
	if (!isfinite(number))
		fputs("null", stream);
	else if (is_integer(number))
		fprintf(stream, "%jd", (intmax_t)number);
	else // A count too large for an integer keeps all its digits.
		fprintf(stream, "%.*g", number == rint(number) ? 17 : 15, number);
}

void json_print_text(const char *before, const char *text, FILE *stream)
{
	bool is_plain = text;
	for (const char *at = text; is_plain && *at; at++)
		is_plain = *at >= ' ' && *at <= '~' && *at != '"' && *at != '\\';
	if (is_plain)
		fprintf(stream, "%s\"%s\"", before, text);
	else
		json_print_value(before, json_from_text(text), stream);
}

void json_print_value(const char *before, json_t *value, FILE *stream)
{
	fputs(before, stream);
	json_dumpf(value, stream, JSON_ENCODE_ANY);
	json_decref(value);
}
