#include "counter/switches.h"

#include "counter/plan.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

struct switch_ring {
	const struct perf_event_mmap_page *page;
	size_t page_size;
	unsigned holders;
};

struct switch_ring *switch_ring_map(int fd, int *errnum)
{
	size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
	// Mapped read-only, the ring overwrites its oldest records and never stops. The mapping keeps the event alive.
	void *mapping = mmap(NULL, 2 * page_size, PROT_READ, MAP_SHARED, fd, 0);
	if (mapping == MAP_FAILED) {
		*errnum = errno;
		return NULL;
	}
	struct switch_ring *ring = NEW(struct switch_ring);
	*ring = (struct switch_ring){ mapping, page_size, 1 };
	return ring;
}

struct switch_ring *switch_ring_open(pid_t tid, int *errnum)
{
	struct perf_event_attr attr = switch_records_attr();
	int fd = kernel_open_event(&attr, tid, -1);
	if (fd < 0) {
		*errnum = -fd;
		return NULL;
	}
	struct switch_ring *ring = switch_ring_map(fd, errnum);
	kernel_close_event(fd);
	return ring;
}

struct switch_ring *switch_ring_hold(struct switch_ring *ring)
{
	ring->holders++;
	return ring;
}

void switch_ring_close(struct switch_ring *ring)
{
	if (!ring || --ring->holders)
		return;
	munmap((void *)ring->page, 2 * ring->page_size);
	free(ring);
}

uint64_t switch_ring_count(const struct switch_ring *ring)
{
	return __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE) / sizeof(struct raw_switch);
}

bool switch_ring_record(const struct switch_ring *ring, uint64_t index, struct switch_record *out)
{
	const struct raw_switch *records = (const void *)((const char *)ring->page + ring->page_size);
	uint64_t count = switch_ring_count(ring), capacity = ring->page_size / sizeof *records;
	if (index >= count || count - index > capacity)
		return false;
	const struct raw_switch *record = &records[index % capacity];
	*out = (struct switch_record){ record->time, record->cpu, record->header.misc & PERF_RECORD_MISC_SWITCH_OUT };
	return record->header.type == PERF_RECORD_SWITCH;
}

const struct perf_event_mmap_page *switch_ring_page(const struct switch_ring *ring)
{
	return ring->page;
}
