// The formats of an annotation, by name and by extension.
#pragma once

#include "report/annotation/annotation.h"

struct annotation_format {
	const char *name;
	void (*write)(const struct annotation *annotation, struct style style, FILE *stream);
	struct error *(*check)(struct annotation *annotation); // Or NULL. It must pass before `write` is called.
};
extern const struct annotation_format annotation_formats[]; // Ends with a NULL name. The listing comes first.
MUST_CHECK struct error *annotation_format_named(const char *name, const struct annotation_format **out);
const struct annotation_format *annotation_format_of_path(const char *path); // Or NULL.
