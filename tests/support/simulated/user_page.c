#include "user_page.h"

#include "base/containers.h"
#include "base/descriptor.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

enum { WIDTH = 48, FIXED_SELECTOR = 1 << 30 };
// A counter starts below zero, by the period that is left until it overflows.
static const int64_t first_value = -(INT64_C(1) << (WIDTH - 1)) + 1;

int user_page_create(struct simulated_event *event)
{
	size_t size = (size_t)getpagesize();
	int fd = descriptor_keep(memfd_create("simulated event", MFD_CLOEXEC));
	if (fd < 0)
		return -errno;
	if (ftruncate(fd, (off_t)size) != 0 ||
	    (event->page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)) == MAP_FAILED)
		abort();
	event->page->cap_bit0_is_deprecated = true;
	// Arm's driver shows the capability even while access is off.
	event->page->cap_user_rdpmc = machine()->user_access || machine()->maker == ARM;
	event->page->pmc_width = WIDTH;
	event->page->cap_user_time = !machine()->has_slow_reads; // A guest's scheduler has the host's clock.
	return fd;
}

void user_page_destroy(struct simulated_event *event)
{
	event->page->index = 0;
	event->page->lock += 2;
	munmap(event->page, (size_t)getpagesize());
}

void user_page_update(const struct simulated_group *group)
{
	FOR_EACH(each, group->events) {
		const struct simulated_event *event = *each;
		volatile struct perf_event_mmap_page *page = event->page;
		page->lock++;
		page->index =
			group->state == GROUP_ACTIVE && machine()->user_access ? user_page_selector(event) + 1 : 0;
		page->offset = (int64_t)rounded(event->count) - (page->index ? first_value : 0);
		page->time_enabled = rounded(group->enabled);
		page->time_running = rounded(group->running);
		page->time_offset = 0;
		page->lock++;
	}
}

// The real clock runs on while an rdpmc is emulated, so time_mult stays 0, and all of that time is in time_offset.
void user_page_tell_time(const struct simulated_group *group)
{
	FOR_EACH(event, group->events)
		(*event)->page->time_offset = rounded(group->enabled) - (*event)->page->time_enabled;
}

void user_page_start_counter(struct simulated_event *event, unsigned counter)
{
	event->counter = counter;
	event->count_when_started = rounded(event->count);
}

uint32_t user_page_selector(const struct simulated_event *event)
{
	return event->counter < FIRST_FIXED ? event->counter : FIXED_SELECTOR | (event->counter - FIRST_FIXED);
}

uint64_t user_page_counter_value(const struct simulated_event *event)
{
	return ((uint64_t)first_value + rounded(event->count) - event->count_when_started) &
	       (UINT64_MAX >> (64 - WIDTH));
}
