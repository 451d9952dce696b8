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
