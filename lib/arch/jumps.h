// Finds direct jumps and calls by their bytes alone, without decoding: there are false alarms, and no misses.
// Part of a port.
#pragma once

#include <stddef.h>
#include <stdint.h>

// Both count from an origin that the caller chooses. `source` is that of some byte of the instruction.
struct jump_edge {
	uint32_t target, source;
};

struct jump_scan {
	const uint8_t *code;
	size_t size;
	uint32_t offset;      // Of `code`, from the origin.
	uint32_t first, span; // Only targets from `first` on, and less than `span` beyond it, are wanted.
};

// `out` has room for one edge a byte. Each returns how many it found.
size_t arch_find_long_jumps(struct jump_scan scan, struct jump_edge *out);
// Those that reach no further than SHORT_JUMP_REACH.
size_t arch_find_short_jumps(struct jump_scan scan, struct jump_edge *out);
