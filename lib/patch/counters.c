#include "patch/counters.h"

#include "base/descriptor.h"
#include "base/file.h"
#include "counter/kernel.h"
#include "tracee/inject.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

// Halting the others takes a look at each. A program with more cannot rely on which descriptors are free anyway.
enum { MOST_THREADS_TO_HALT = 64 };

static int copy_descriptor(pid_t pid, int64_t fd)
{
	SCOPED(descriptor_close) int process = (int)syscall(SYS_pidfd_open, pid, 0);
	return process < 0 ? -1 : descriptor_keep((int)syscall(SYS_pidfd_getfd, process, (int)fd, 0));
}

// The program's descriptor, or a negated errno.
static int64_t open_in_program(struct thread *thread, struct perf_event_attr attr, int64_t leader)
{
	const struct block_place *place = &state_of(thread)->place;
	attr.size = sizeof attr;
	memcpy((char *)place->block - RUNTIME_STACK_SIZE, &attr, sizeof attr); // The runtime never goes so deep.
	return thread_syscall(thread, SYS_perf_event_open,
			      (uint64_t[6]){ place->address - RUNTIME_STACK_SIZE, 0, UINT64_MAX, (uint64_t)leader,
					     PERF_FLAG_FD_CLOEXEC });
}

// The kernel takes the address as a hint. NULL on failure.
static const struct perf_event_mmap_page *map_in_program(struct thread *thread, int64_t fd, size_t pages)
{
	struct block_place *place = &state_of(thread)->place;
	uint64_t size = pages * (size_t)getpagesize(), hint = place->mapped ? arrlast(place->mapped).end : place->pages;
	int64_t address = thread_syscall(
		thread, SYS_mmap, (uint64_t[6]){ hint, size, PROT_READ, MAP_SHARED | MAP_POPULATE, (uint64_t)fd });
	if (address < 0)
		return NULL;
	if (place->mapped && arrlast(place->mapped).end == (uint64_t)address)
		arrlast(place->mapped).end += size;
	else
		arrput(place->mapped, ((struct span){ (uint64_t)address, (uint64_t)address + size }));
	return (const struct perf_event_mmap_page *)address;
}

// The mappings keep the event alive, so the program has the descriptor only for a moment. Returns perforate's own.
static struct switch_ring *map_ring(struct thread *thread, struct perf_event_attr attr,
				    const struct perf_event_mmap_page **theirs)
{
	int errnum;
	int64_t fd = open_in_program(thread, attr, -1);
	if (fd < 0)
		return NULL;
	*theirs = map_in_program(thread, fd, 2);
	SCOPED(descriptor_close) int copy = *theirs ? copy_descriptor(thread->task->pid, fd) : -1;
	thread_syscall(thread, SYS_close, (uint64_t[6]){ (uint64_t)fd });
	return copy < 0 ? NULL : switch_ring_map(copy, &errnum);
}

// Only a process that has mapped a counter itself may read it. Returns an array of perforate's descriptors for the same
// group, so that the thread and its stops see the same counts; or NULL.
static int *map_core_counters(struct thread *thread, const struct counter_group *group)
{
	const struct event_list *list = thread->space->tracee->options.plan->list;
	int64_t theirs[MAX_CORE_COUNTERS];
	SCOPED(array_free) int *copies = NULL;
	size_t opened = 0;
	for (bool whole = true; whole && opened < arrlenu(group->members); opened++) {
		struct perf_event_attr attr =
			event_attr_on(list, &list->events[group->members[opened]], list->cores.each);
		attr.disabled = !opened;
		arch_ask_to_read(&attr);
		theirs[opened] = open_in_program(thread, attr, opened ? theirs[0] : -1);
		if (theirs[opened] < 0)
			break;
		const struct perf_event_mmap_page *page = block_of(thread)->core_pages[opened] =
			map_in_program(thread, theirs[opened], 1);
		int copy = page ? copy_descriptor(thread->task->pid, theirs[opened]) : -1;
		whole = copy >= 0;
		if (whole)
			arrput(copies, copy);
	}
	while (opened--)
		thread_syscall(thread, SYS_close, (uint64_t[6]){ (uint64_t)theirs[opened] });
	if (copies && arrlen(copies) == arrlen(group->members) && kernel_enable_group(copies[0]))
		return TAKE(copies);
	FOR_EACH(copy, copies)
		kernel_close_event(*copy);
	return NULL;
}

static const volatile uint64_t *head_of(const struct perf_event_mmap_page *page)
{
	return (const volatile uint64_t *)((uintptr_t)page + offsetof(struct perf_event_mmap_page, data_head));
}

static bool map_fault_rings(struct thread *thread, const struct patch_run *run)
{
	struct runtime_block *block = block_of(thread);
	for (size_t i = 0; i < run->meter.fault_count; i++) {
		struct perf_event_attr attr =
			thread->space->tracee->options.plan->list->events[run->fault_events[i]].attr;
		const struct perf_event_mmap_page *page = NULL;
		attr.sample_period = 1; // Each event adds a struct raw_fault to the ring.
		attr.sample_type = PERF_SAMPLE_ADDR;
		if (!(state_of(thread)->fault_rings[i] = map_ring(thread, attr, &page)))
			return false;
		block->fault_pages[i] = page;
		block->fault_head = i ? block->fault_head : head_of(page);
	}
	return true;
}

bool counters_map(struct thread *thread)
{
	const struct patch_run *run = run_of(thread->space->tracee);
	struct patch_thread *state = state_of(thread);
	struct runtime_block *block = block_of(thread);
	bool needs_switches = run->meter.clocks || run->meter.switches;
	if (arrlen(thread->space->threads) <= MOST_THREADS_TO_HALT &&
	    (needs_switches || run->meter.fault_count || run->core))
		FOR_EACH(other, thread->space->threads) // So that none sees the descriptors.
			if (*other != thread)
				task_halt_if_running((*other)->task, NULL);
	counters_unmap(thread, &state->place);
	const struct perf_event_mmap_page *page = NULL;
	struct switch_ring *switches = needs_switches ? map_ring(thread, switch_records_attr(), &page) : NULL;
	int *fds = NULL;
	if ((needs_switches && !switches) || !map_fault_rings(thread, run) ||
	    (run->core && !(fds = map_core_counters(thread, run->core)))) {
		switch_ring_close(switches);
		return false;
	}
	if (switches) {
		block->switch_page = page;
		block->switch_head = head_of(page);
		state->switch_page = switch_ring_page(switches);
	}
	meter_start_for_stops(thread->meter, switches, counters_from(run->core, fds));
	return block->has_counters = state->has_counters = true;
}

void counters_release(struct patch_thread *state)
{
	for (size_t i = 0; i < MAX_FAULT_RINGS; i++)
		switch_ring_close(TAKE(state->fault_rings[i]));
	state->switch_page = NULL;
	state->has_counters = false;
}

void counters_unmap(struct thread *thread, struct block_place *place)
{
	FOR_EACH(span, place->mapped)
		thread_syscall(thread, SYS_munmap, (uint64_t[6]){ span->start, span->end - span->start });
	arrfree(place->mapped);
}

void counters_close_unused(struct thread *thread)
{
	struct patch_thread *state = state_of(thread);
	struct runtime_block *block = block_of(thread);
	if (!state->place.mapped || !thread_may_inject(thread))
		return;
	block->has_counters = false;
	block->switch_page = NULL;
	memset(block->fault_pages, 0, sizeof block->fault_pages);
	block->switch_head = block->fault_head = &((struct runtime_block *)state->place.address)->no_head;
	meter_start_for_stops(thread->meter, NULL, counters_from(NULL, NULL));
	counters_release(state);
	counters_unmap(thread, &state->place);
}
