#include "simulate/prefetcher.h"

enum { ADJACENT_LINES = 2, LONGEST_STRIDE = 32 };

static bool is_within(uint32_t distance, uint32_t most)
{
	return distance + most <= 2 * most;
}

// Most misses are near no stream. The compiler makes a few vector instructions of this.
static bool is_near_any(const struct prefetcher *prefetcher, uint32_t line)
{
	uint32_t near = 0;
	for (uint32_t i = 0; i < STREAMS; i++)
		near += is_within(line - prefetcher->latest[i], LONGEST_STRIDE);
	return near;
}

bool prefetcher_foresees(struct prefetcher *prefetcher, uint64_t line)
{
	uint32_t low = (uint32_t)line, stream = prefetcher->oldest, stride = 0;
	bool is_foreseen = false;
	if (!is_near_any(prefetcher, low)) {
		prefetcher->oldest = (stream + 1) % STREAMS;
	} else {
		for (uint32_t i = 0; i < STREAMS && !is_foreseen; i++) {
			uint32_t distance = low - prefetcher->latest[i];
			if (!is_within(distance, LONGEST_STRIDE))
				continue;
			is_foreseen = is_within(distance, ADJACENT_LINES) || distance == prefetcher->strides[i];
			stream = i;
			stride = distance;
		}
	}
	prefetcher->latest[stream] = low;
	prefetcher->strides[stream] = stride;
	return is_foreseen;
}
