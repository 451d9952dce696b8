#include "arch/jumps.h"

#include <emmintrin.h>
#include <string.h>

enum { VECTOR = sizeof(__m128i), STEP = 4 * VECTOR, FIELD = sizeof(int32_t) };

static __m128i matching(const uint8_t *bytes, uint8_t mask, uint8_t value)
{
	return _mm_cmpeq_epi8(_mm_and_si128(_mm_loadu_si128((const void *)bytes), _mm_set1_epi8((char)mask)),
			      _mm_set1_epi8((char)value));
}

// A bit for each byte that is the last of the opcode of a call, jmp or jcc with a 32-bit distance. Reads bytes[-1].
static uint64_t long_opcodes(const uint8_t *bytes)
{
	uint64_t found = 0;
	for (unsigned at = 0; at < STEP; at += VECTOR) {
		__m128i branches =
			_mm_and_si128(matching(bytes + at - 1, 0xff, 0x0f), matching(bytes + at, 0xf0, 0x80));
		found |= (uint64_t)_mm_movemask_epi8(_mm_or_si128(branches, matching(bytes + at, 0xfe, 0xe8))) << at;
	}
	return found;
}

size_t arch_find_long_jumps(struct jump_scan scan, struct jump_edge *out)
{
	size_t count = 0;
	for (size_t at = 0; at < scan.size; at += STEP) {
		uint8_t copy[1 + STEP + FIELD];
		const uint8_t *bytes = scan.code + at;
		size_t left = scan.size - at;
		if (!at || left < STEP + FIELD) {
			memset(copy, 0, sizeof copy);
			copy[0] = at ? bytes[-1] : 0;
			bytes = memcpy(copy + 1, bytes, left < STEP + FIELD ? left : STEP + FIELD);
		}
		for (uint64_t opcodes = long_opcodes(bytes); opcodes; opcodes &= opcodes - 1) {
			uint32_t index = (uint32_t)__builtin_ctzll(opcodes), distance;
			uint32_t source = scan.offset + (uint32_t)at + index;
			memcpy(&distance, bytes + index + 1, FIELD);
			out[count] = (struct jump_edge){ source + 1 + FIELD + distance, source };
			count += out[count].target - scan.first < scan.span && index + FIELD < left;
		}
	}
	return count;
}

size_t arch_find_short_jumps(struct jump_scan scan, struct jump_edge *out)
{
	size_t count = 0;
	for (uint32_t at = 0; at + 1 < scan.size; at++) {
		uint32_t target = scan.offset + at + 2 + (scan.code[at + 1] ^ 0x80U) - 0x80;
		uint8_t opcode = scan.code[at];
		// jcc, jmp, and loop with jrcxz.
		if (target - scan.first < scan.span &&
		    ((opcode & 0xf0) == 0x70 || opcode == 0xeb || (opcode & 0xfc) == 0xe0))
			out[count++] = (struct jump_edge){ target, scan.offset + at };
	}
	return count;
}
