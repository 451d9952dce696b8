#include "patch/ring.h"

#include "base/descriptor.h"
#include "base/file.h"
#include "counter/kernel.h"
#include "patch/directory.h"
#include "tracee/inject.h"
#include "tracee/readings.h"
#include "tracee/shared.h"

#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

// A ring costs as much to set up as a dozen stops or more, so a thread gets one only once it has proved busy.
enum { EAGER_THREADS = 32, TRAPS_BEFORE_RING = 8, MOST_RINGS = 4096, FIRST_RING_SIZE = 16 << 10 };

static uint64_t take_place(struct thread *thread)
{
	struct address_space *space = thread->space;
	for (size_t i = 0; i < arrlenu(patches_of(space)->ring_places); i++) {
		if (patches_of(space)->ring_places[i])
			continue;
		patches_of(space)->ring_places[i] = true;
		thread_syscall(thread, SYS_munmap, (uint64_t[6]){ RING_ZONE + i * RING_STRIDE, RING_STRIDE });
		return RING_ZONE + i * RING_STRIDE;
	}
	if (arrlen(patches_of(space)->ring_places) == MOST_RINGS)
		return 0;
	arrput(patches_of(space)->ring_places, true);
	return RING_ZONE + (arrlenu(patches_of(space)->ring_places) - 1) * RING_STRIDE;
}

// Writing through the program's page tables fills them, so that stubs take no faults.
void ring_grow(struct thread *thread, size_t size)
{
	struct ring *ring = ring_of(thread);
	SCOPED(free) void *zeroes = size > ring->usable ? allocate(size - ring->usable, 1) : NULL;
	if (zeroes && task_write(thread->task, ring->address + ring->usable, zeroes, size - ring->usable))
		ring->usable = size;
}

static bool map_memory(struct thread *thread)
{
	struct ring *ring = ring_of(thread);
	struct shared shared = { .address = ring->address, .size = RING_SIZE };
	if (!shared_map(thread, &shared, 0))
		return false;
	ring->header = (struct ring_header *)shared.memory;
	ring_grow(thread, sizeof(struct ring_header) + FIRST_RING_SIZE);
	return ring->usable;
}

static int copy_descriptor(pid_t pid, int64_t fd)
{
	SCOPED(descriptor_close) int process = (int)syscall(SYS_pidfd_open, pid, 0);
	return process < 0 ? -1 : descriptor_keep((int)syscall(SYS_pidfd_getfd, process, (int)fd, 0));
}

// The program's descriptor, or a negated errno.
static int64_t open_in_program(struct thread *thread, struct perf_event_attr attr, int64_t leader)
{
	struct ring *ring = ring_of(thread);
	attr.size = sizeof attr;
	memcpy(ring->header + 1, &attr, sizeof attr);
	return thread_syscall(thread, SYS_perf_event_open,
			      (uint64_t[6]){ ring->address + sizeof *ring->header, 0, UINT64_MAX, (uint64_t)leader,
					     PERF_FLAG_FD_CLOEXEC });
}

static bool map_in_program(struct thread *thread, int64_t fd, size_t offset, size_t pages)
{
	uint64_t place = ring_of(thread)->address + offset;
	return thread_syscall(thread, SYS_mmap,
			      (uint64_t[6]){ place, pages * (size_t)getpagesize(), PROT_READ,
					     MAP_SHARED | MAP_FIXED_NOREPLACE | MAP_POPULATE, (uint64_t)fd }) ==
	       (int64_t)place;
}

// The mapping keeps the event alive, so the program has the descriptor only for a moment. *copy is perforate's own.
static bool map_counter(struct thread *thread, size_t index, struct perf_event_attr attr, int *copy)
{
	int64_t fd = open_in_program(thread, attr, -1);
	if (fd < 0)
		return false;
	bool mapped = map_in_program(thread, fd, RING_SIZE + index * RING_COUNTER_SIZE, 2);
	if (copy)
		*copy = copy_descriptor(thread->task->pid, fd);
	thread_syscall(thread, SYS_close, (uint64_t[6]){ (uint64_t)fd });
	return mapped;
}

// Only a process that has mapped a counter itself may read it. perforate then gives up its own group for this one, so
// that the two do not compete, and stubs and stops see the same counts.
static bool map_core_counters(struct thread *thread)
{
	const struct tracee *tracee = thread->space->tracee;
	const struct event_list *list = tracee->options.plan->list;
	const struct counter_group *group = recorder_of(tracee)->core;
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
		int copy = map_in_program(thread, theirs[opened], RING_CORE_PAGES + opened * RING_COUNTER_SIZE, 1)
				   ? copy_descriptor(thread->task->pid, theirs[opened])
				   : -1;
		whole = copy >= 0;
		if (whole)
			arrput(copies, copy);
	}
	while (opened--)
		thread_syscall(thread, SYS_close, (uint64_t[6]){ (uint64_t)theirs[opened] });
	if (copies && arrlen(copies) == arrlen(group->members) && kernel_enable_group(copies[0])) {
		meter_adopt_core(thread->meter, group, TAKE(copies));
		return true;
	}
	FOR_EACH(copy, copies)
		kernel_close_event(*copy);
	return false;
}

static bool map_counters(struct thread *thread)
{
	const struct tracee *tracee = thread->space->tracee;
	const struct recorder *recorder = recorder_of(tracee);
	SCOPED(descriptor_close) int switches = -1;
	if (!recorder->counters && !recorder->core)
		return true;
	FOR_EACH(other, thread->space->threads) // So that none sees the descriptors.
		if (*other != thread)
			task_halt_if_running((*other)->task, NULL);
	if (recorder->counters && !map_counter(thread, 0, switch_records_attr(), &switches))
		return false;
	for (size_t i = 1; i < recorder->counters; i++) {
		struct perf_event_attr attr = tracee->options.plan->list->events[recorder->events[i]].attr;
		attr.sample_period = 1; // With nothing to sample, each event adds a bare header to the ring.
		if (!map_counter(thread, i, attr, NULL))
			return false;
	}
	return (!recorder->counters || meter_adopt_switches(thread->meter, switches)) &&
	       (!recorder->core || map_core_counters(thread));
}

static const char *set_up(struct thread *thread)
{
	struct ring *ring = ring_of(thread);
	const struct tracee *tracee = thread->space->tracee;
	if (thread->space->is_go)
		return "goroutines move between stacks and threads";
	const char *reason = directory_prepare(thread);
	if (reason)
		return reason;
	if (!thread_may_inject(thread))
		return "the program has a seccomp filter";
	if (!meter_is_started(thread->meter))
		readings_start(thread);
	ring->address = take_place(thread);
	if (!ring->address || !map_memory(thread))
		return "memory could not be shared with the program";
	if (!map_counters(thread))
		return "the program could not map its counters; see ulimit -l and -n";
	ring->header->next = ring->address + sizeof *ring->header;
	for (size_t i = 1; i < recorder_of(tracee)->counters; i++)
		ring->bases[i] = meter_raw_count(thread->meter, recorder_of(tracee)->events[i]);
	ring->is_ready = true;
	directory_enter(thread);
	return NULL;
}

// Mapping counters takes a look at every other thread, and two looks cost about a stop.
static size_t traps_before_ring(const struct address_space *space)
{
	const struct recorder *recorder = recorder_of(space->tracee);
	size_t looks = recorder->counters || recorder->core ? arrlenu(space->threads) : 0;
	return GREATER(looks / 2, (size_t)TRAPS_BEFORE_RING);
}

bool ring_ensure(struct thread *thread)
{
	struct ring *ring = ring_of(thread);
	struct tracee *tracee = thread->space->tracee;
	if (ring->is_ready && arch.has_ring_register && !directory_leads_to_ring(thread))
		ring->refusal = "the program uses the gs base itself";
	if (ring->refusal || thread->space->releasing)
		return false;
	if (!ring->is_ready && ((tracee->options.patches_at_once && recorder_of(tracee)->rings_made < EAGER_THREADS) ||
				++ring->traps > traps_before_ring(thread->space))) {
		recorder_of(tracee)->rings_made++;
		ring->refusal = set_up(thread);
	}
	return ring->is_ready && (directory_leads_to_ring(thread) || directory_enter(thread));
}

void ring_release(struct thread *thread)
{
	directory_withdraw(thread);
	if (ring_of(thread)->header)
		shmdt(ring_of(thread)->header);
	if (ring_of(thread)->address)
		patches_of(thread->space)->ring_places[(ring_of(thread)->address - RING_ZONE) / RING_STRIDE] = false;
	*ring_of(thread) = (struct ring){ .refusal = ring_of(thread)->refusal };
}

void rings_unmap(struct thread *thread)
{
	struct address_space *space = thread->space;
	ring_release(thread);
	if (patches_of(space)->ring_places)
		thread_syscall(thread, SYS_munmap,
			       (uint64_t[6]){ RING_ZONE, arrlenu(patches_of(space)->ring_places) * RING_STRIDE });
	arrfree(patches_of(space)->ring_places);
	directory_unmap(thread);
}
