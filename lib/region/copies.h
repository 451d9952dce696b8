// The sites of an inlined copy of a function.
#pragma once

#include "binary/inlines.h"
#include "region/site_builder.h"

// `host` is a cache, which the caller releases.
void sites_for_copy(struct site_builder builder, const struct inlined_function *function,
		    const struct inlined_copy *copy, struct body *host);
