#include "region/value_formats.h"

#include "base/text.h"
#include "profile/slow_calls.h"

#include <float.h>
#include <inttypes.h>

static void release_format(struct type_format *format)
{
	FOR_EACH(enumerator, format->enumerators)
		free(enumerator->name);
	arrfree(format->enumerators);
}

static bool same_format(const struct type_format *a, const struct type_format *b)
{
	bool same = a->is_signed == b->is_signed && a->float_size == b->float_size &&
		    arrlen(a->enumerators) == arrlen(b->enumerators);
	for (size_t i = 0; same && i < arrlenu(a->enumerators); i++)
		same = a->enumerators[i].bits == b->enumerators[i].bits &&
		       text_equal(a->enumerators[i].name, b->enumerators[i].name);
	return same;
}

uint32_t value_formats_add(struct value_formats *formats, struct type_format format)
{
	uint32_t index = 0;
	while (index < arrlenu(formats->types) && !same_format(&formats->types[index], &format))
		index++;
	if (index < arrlenu(formats->types))
		release_format(&format);
	else
		arrput(formats->types, format);
	return FIRST_ENUM_FORMAT + index;
}

void value_formats_release(struct value_formats *formats)
{
	FOR_EACH(format, formats->types)
		release_format(format);
	arrfree(formats->types);
}

static char *integer_text(uint64_t bits, bool is_signed)
{
	return is_signed ? text_format("%" PRId64, (int64_t)bits) : text_format("%" PRIu64, bits);
}

// With the fewest digits that give the same number again.
static char *float_text(uint64_t bits, size_t size)
{
	float narrow;
	double wide;
	memcpy(&narrow, &bits, sizeof narrow);
	memcpy(&wide, &bits, sizeof wide);
	bool is_narrow = size == sizeof narrow;
	for (int digits = is_narrow ? FLT_DIG : DBL_DIG;; digits++) {
		SCOPED(free) char *text = text_format("%.*g", digits, is_narrow ? narrow : wide);
		if (digits == DBL_DECIMAL_DIG ||
		    (is_narrow ? strtof(text, NULL) == narrow : strtod(text, NULL) == wide))
			return TAKE(text);
	}
}

static char *typed_text(const struct type_format *format, uint64_t bits)
{
	if (format->float_size)
		return float_text(bits, format->float_size);
	FOR_EACH(enumerator, format->enumerators)
		if (enumerator->bits == bits)
			return text_copy(enumerator->name);
	return integer_text(bits, format->is_signed);
}

// A string that has a length may hold zeroes.
static char *string_text(const struct value_string *string, size_t length)
{
	char text[4 * LONGEST_STRING + 1], *end = text;
	for (size_t i = 0; i < LESSER(length, (size_t)LONGEST_STRING); i++) {
		if (string->bytes[i])
			*end++ = string->bytes[i];
		else
			end = stpcpy(end, "\\x00");
	}
	return text_copy_part(text, (size_t)(end - text));
}

char *value_formats_text(const struct value_formats *formats, struct value value, const struct value_string *string)
{
	if (value.format == FORMAT_UNSIGNED || value.format == FORMAT_NEGATIVE)
		return integer_text(value.bits, value.format == FORMAT_NEGATIVE);
	if (value.format == FORMAT_POINTER)
		return text_format("0x%" PRIx64, value.bits);
	if (value.format == FORMAT_STRING && string)
		return string_text(string, value.length);
	if (value.format >= FIRST_ENUM_FORMAT && value.format - FIRST_ENUM_FORMAT < arrlenu(formats->types))
		return typed_text(&formats->types[value.format - FIRST_ENUM_FORMAT], value.bits);
	return text_copy(UNREADABLE_VALUE);
}
