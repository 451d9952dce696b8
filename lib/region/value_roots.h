// What the first name of a VALUE stands for at one site.
#pragma once

#include "region/parameters.h"
#include "region/value_syntax.h"

// Something of the program's, as a VALUE selects it.
struct object {
	struct fragment *place; // array, which the holder frees
	struct member part;	// Where it lies in the place.
	bool is_untyped;	// A register of which nothing is known, taken as a signed number.
	bool is_words;		// It is a 64-bit number that may point to more of them.
	bool is_in_vector;	// A floating-point parameter or result.
	bool is_at_return;
};

struct object object_of_parameter(const struct parameter *parameter);
// Fails if the region has no such thing here, but not if it merely cannot be read. A name that has a dot in it uses up
// a step, and then *steps_used is 1.
MUST_CHECK struct error *value_find_root(struct call_view *view, const struct value_syntax *syntax, const char *region,
					 struct object *out, size_t *steps_used);
// "a, b and c", of a bounded length. The caller frees it.
char *names_as_text(char *const *names);
