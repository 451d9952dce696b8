// Tells which misses a CPU's stream prefetcher would have hidden. It loads nothing, so the misses stay as they are.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { STREAMS = 16 };

// It starts as all 0. The low halves of the lines' numbers are enough to tell streams apart.
struct prefetcher {
	uint32_t latest[STREAMS], strides[STREAMS];
	uint32_t oldest, proven; // The second has a bit for each that has foreseen a miss since it was last the oldest.
};

// Call it for each miss of the first data cache. A miss is foreseen if it lies at most two lines from the latest of a
// stream, or repeats a stream's stride of at most 32 lines.
bool prefetcher_foresees(struct prefetcher *prefetcher, uint64_t line);
