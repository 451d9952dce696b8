// Reads a thread's ring of context switches in place, for both meters. It uses no library.
#pragma once

#include "account/crossing.h"
#include "base/clock.h"
#include "counter/switches.h"

struct switch_records {
	const volatile struct raw_switch *records;
	uint64_t count, capacity;
};

static inline struct switch_records switch_records_of(const struct perf_event_mmap_page *page, uint64_t page_size,
						      uint64_t count)
{
	return (struct switch_records){ (const void *)((const char *)page + page_size), count,
					page_size / sizeof(struct raw_switch) };
}

static inline uint64_t switch_time(struct switch_records ring, uint64_t index)
{
	return ring.records[index & (ring.capacity - 1)].time;
}

// The records from `first` on come in pairs, out and in, and kept the thread off the CPU for `off`. Adds the part of
// that for which it was preempted to `channels`. Records that were overwritten are taken to be like the others.
static inline void switch_records_divide(struct switch_records ring, uint64_t first, uint64_t off, uint64_t *channels)
{
	enum { MARGIN = 8, SHARE_BITS = 16 };
	uint64_t lost = (excess(ring.count - first, ring.capacity - MARGIN) + 1) / 2 * 2, seen = 0, preempted = 0;
	for (uint64_t i = first + lost; i + 1 < ring.count; i += 2) {
		uint64_t time = excess(switch_time(ring, i + 1), switch_time(ring, i));
		seen += time;
		if (ring.records[i & (ring.capacity - 1)].header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT)
			preempted += time;
	}
	uint64_t unseen = lost ? excess(off, seen) : 0;
	if (unseen && seen)
		preempted += unseen * ((preempted << SHARE_BITS) / seen) >> SHARE_BITS;
	channels[CHANNEL_PREEMPTED] += preempted < off ? preempted : off;
	channels[CHANNEL_UNDIVIDED] += unseen;
}
