#include "binary/span.h"

#include "base/containers.h"

bool spans_hold(const struct span *array, uint64_t address)
{
	FOR_EACH(span, array)
		if (span_holds(*span, address))
			return true;
	return false;
}
