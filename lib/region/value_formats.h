// The formats that come from a program's types, and any value as text.
#pragma once

#include "base/containers.h"
#include "region/value_code.h"

struct enumerator {
	uint64_t bits;
	char *name;
};

struct type_format {
	struct enumerator *enumerators; // array
	bool is_signed;
	uint8_t float_size; // If not 0, the bits are a floating-point number of so many bytes.
};

struct value_formats {
	struct type_format *types; // array, from FIRST_ENUM_FORMAT on
};

// Takes over the enumerators. Equal formats get one number, so that equal values from two units are equal.
uint32_t value_formats_add(struct value_formats *formats, struct type_format format);
void value_formats_release(struct value_formats *formats);
// As value_text.
char *value_formats_text(const struct value_formats *formats, struct value value, const struct value_string *string);
