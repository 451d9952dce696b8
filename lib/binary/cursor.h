// Bounds-checked little-endian reading. Once it has failed, every read gives 0.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct cursor {
	const uint8_t *at, *end;
	bool failed;
};
uint64_t cursor_fixed(struct cursor *cursor, size_t size);
uint64_t cursor_leb128(struct cursor *cursor, bool is_signed);
size_t cursor_left(struct cursor cursor);
// A cursor `offset` bytes further on, which has failed if that is past the end.
struct cursor cursor_from(struct cursor cursor, uint64_t offset);
// The same, for just `size` bytes.
struct cursor cursor_part(struct cursor cursor, uint64_t offset, uint64_t size);
