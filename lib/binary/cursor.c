#include "binary/cursor.h"

#include <string.h>

uint64_t cursor_fixed(struct cursor *cursor, size_t size)
{
	uint64_t value = 0;
	cursor->failed |= cursor->at > cursor->end || (size_t)(cursor->end - cursor->at) < size;
	if (cursor->failed)
		return 0;
	memcpy(&value, cursor->at, size);
	cursor->at += size;
	return value;
}

uint64_t cursor_leb128(struct cursor *cursor, bool is_signed)
{
	uint64_t value = 0;
	for (unsigned shift = 0; shift < 64; shift += 7) {
		uint64_t byte = cursor_fixed(cursor, 1);
		value |= (byte & 0x7f) << shift;
		if (!(byte & 0x80))
			return is_signed && (byte & 0x40) && shift < 57 ? value | UINT64_MAX << (shift + 7) : value;
	}
	cursor->failed = true;
	return 0;
}
