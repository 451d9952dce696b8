// The steps from one object to another, and the code that reads an object as a value.
#pragma once

#include "region/value_formats.h"
#include "region/value_roots.h"

// Replaces the object by the one that the step leads to.
MUST_CHECK struct error *object_step(struct binary *bin, struct object *object, const struct value_step *step);

struct reading {
	struct expression expression;
	uint32_t format;
};

// In these, `text` is what the user called the object. Without `formats`, the result must be a plain number.
MUST_CHECK struct error *object_read(struct binary *bin, struct object *object, const char *text,
				     struct value_formats *formats, struct reading *out);
MUST_CHECK struct error *object_read_string(struct binary *bin, struct object *object, const char *text,
					    struct expression *out);
// Whether a parameter of this type is shown unless others are asked for.
bool type_is_shown_by_default(const struct type *type);
