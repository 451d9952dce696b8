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

size_t cursor_left(struct cursor cursor)
{
	return cursor.failed || cursor.at > cursor.end ? 0 : (size_t)(cursor.end - cursor.at);
}

struct cursor cursor_from(struct cursor cursor, uint64_t offset)
{
	if (offset > cursor_left(cursor))
		cursor.failed = true;
	else if (offset)
		cursor.at += offset;
	return cursor;
}

struct cursor cursor_part(struct cursor cursor, uint64_t offset, uint64_t size)
{
	struct cursor part = cursor_from(cursor, offset), rest = cursor_from(part, size);
	return (struct cursor){ part.at, rest.at, rest.failed };
}
