// The formats of a report, by name and by extension.
#pragma once

#include "report/report.h"

struct format {
	const char *name;
	const char *extensions; // Each between spaces.
	void (*write)(const struct report *report, FILE *stream);
};
extern const struct format formats[]; // Ends with a NULL name. The table comes first.

MUST_CHECK struct error *format_named(const char *name, const struct format **out);
const struct format *format_of_path(const char *path); // Or NULL.
