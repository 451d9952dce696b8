// The text of a --fail-if limit.
#pragma once

#include "base/error.h"
#include "compare/basis.h"

// [REGION[[KEY]]:]EVENT[/call|/unit|/p50|/p99|/max]>N[%]
struct limit {
	char *text;
	char *subject; // REGION:EVENT. Both may hold colons, so only a profile can tell them apart.
	enum basis basis;
	bool relative;
	double value; // A fraction, if it is relative.
};

MUST_CHECK struct error *limit_parse(const char *text, struct limit *out);
void limits_free(struct limit *array);
