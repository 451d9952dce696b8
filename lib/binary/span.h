// Ranges of addresses.
#pragma once

#include "base/containers.h"

struct span {
	uint64_t start, end; // The end is excluded.
};

static inline bool span_holds(struct span span, uint64_t address)
{
	return address >= span.start && address < span.end;
}

static inline bool spans_overlap(struct span a, struct span b)
{
	return a.start < b.end && b.start < a.end;
}

static inline bool spans_hold(const struct span *array, uint64_t address)
{
	FOR_EACH(span, array)
		if (span_holds(*span, address))
			return true;
	return false;
}
