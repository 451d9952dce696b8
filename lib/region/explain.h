// Says why a spec matched nothing.
#pragma once

#include "region/regions.h"

// Why a spec was not found in any of the files planned so far.
struct error *region_set_explain(struct region_set *set, const struct request *request)
	__attribute__((returns_nonnull));
// For a spec that may be in debug information that cannot be read.
struct error *explain_unreadable(const struct spec *spec, const char *problem) __attribute__((returns_nonnull));
