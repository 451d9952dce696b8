#include "simulate/prefetcher.h"

enum { ADJACENT_LINES = 2, LONGEST_STRIDE = 32 };

static bool is_within(uint32_t distance, uint32_t most)
{
	return distance + most <= 2 * most;
}

// A bit for each. The compiler makes a few vector instructions of this.
static uint32_t streams_near(const struct prefetcher *prefetcher, uint32_t line)
{
	static const uint32_t bits[STREAMS] = { 0x1,   0x2,   0x4,   0x8,   0x10,   0x20,   0x40,   0x80,
						0x100, 0x200, 0x400, 0x800, 0x1000, 0x2000, 0x4000, 0x8000 };
	uint32_t near = 0;
	for (uint32_t i = 0; i < STREAMS; i++)
		near |= bits[i] & -(uint32_t)is_within(line - prefetcher->latest[i], LONGEST_STRIDE);
	return near;
}

// A proven one gets a second chance, so that scattered misses do not push out a scan.
static uint32_t stream_to_replace(struct prefetcher *prefetcher)
{
	for (;;) {
		uint32_t stream = prefetcher->oldest++ % STREAMS;
		if (!(prefetcher->proven >> stream & 1))
			return stream;
		prefetcher->proven ^= 1U << stream;
	}
}

bool prefetcher_foresees(struct prefetcher *prefetcher, uint64_t line)
{
	uint32_t low = (uint32_t)line, near = streams_near(prefetcher, low), stride = 0;
	uint32_t stream = near ? 0 : stream_to_replace(prefetcher);
	bool is_foreseen = false;
	for (; near && !is_foreseen; near &= near - 1) {
		stream = (uint32_t)__builtin_ctz(near);
		stride = low - prefetcher->latest[stream];
		is_foreseen = is_within(stride, ADJACENT_LINES) | (stride == prefetcher->strides[stream]);
	}
	prefetcher->latest[stream] = low;
	prefetcher->strides[stream] = stride;
	prefetcher->proven |= (uint32_t)is_foreseen << stream;
	return is_foreseen;
}
