// What the user typed after -r.
#pragma once

#include "base/error.h"
#include "binary/name.h"

#include <stdint.h>

enum spec_kind { SPEC_FUNCTION, SPEC_LINES, SPEC_ADDRESSES, SPEC_ADDRESS };

struct source_line {
	char *file;
	int line;
};

struct spec {
	enum spec_kind kind;
	char *text; // As typed.
	char *name; // The label, or else the text.
	bool labelled;
	char *qualifier; // After the last @: a file or a symbol version. Or NULL.
	char *version;	 // Between two @. Or NULL.
	struct name_query query;
	struct source_line from, to;
	uint64_t start, end;
};

// `delimiter` stands between the ends of a range; NULL means "-".
MUST_CHECK struct error *spec_parse(const char *text, const char *delimiter, struct spec *out);
void spec_release(struct spec *spec);
bool spec_qualifier_is_version(const struct spec *spec);
// Whether the file after @ is a glob.
bool spec_names_many_files(const struct spec *spec);
