// A thread's context switches, with their times, from a ring that the kernel writes. It needs no privileges, while
// the context-switches counter reads 0 without them.
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct switch_record {
	uint64_t time; // CLOCK_MONOTONIC
	uint32_t cpu;
	bool out;
};

// As switch_records_attr() lays it out. Its size divides a page, so no record wraps.
struct raw_switch {
	struct perf_event_header header;
	uint32_t pid, tid;
	uint64_t time;
	uint32_t cpu, reserved;
};

// A page fault, in a ring of the same kind.
struct raw_fault {
	struct perf_event_header header;
	uint64_t address;
};

struct switch_ring;
// NULL, with *errnum set, if descriptors or locked memory have run out.
struct switch_ring *switch_ring_open(pid_t tid, int *errnum);
// The same for an event that is open already. The descriptor may be closed afterwards.
struct switch_ring *switch_ring_map(int fd, int *errnum);
// It then takes one more close to unmap it.
struct switch_ring *switch_ring_hold(struct switch_ring *ring);
void switch_ring_close(struct switch_ring *ring); // Accepts NULL.
const struct perf_event_mmap_page *switch_ring_page(const struct switch_ring *ring);
// How many records there have been. A switch makes two: out, and in.
uint64_t switch_ring_count(const struct switch_ring *ring);
// False if it is yet to come, or has been overwritten.
bool switch_ring_record(const struct switch_ring *ring, uint64_t index, struct switch_record *out);
