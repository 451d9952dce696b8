// Says why a spec matched nothing.
#pragma once

#include "region/regions.h"

// Why a spec was not found in any of the files planned so far.
struct error *region_set_explain(struct region_set *set, const struct request *request)
	__attribute__((returns_nonnull));
