#include "patch/counters.h"

#include "base/text.h"
#include "counter/kernel.h"
#include "patch/settings.h"
#include "tracee/descriptors.h"
#include "tracee/inject.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

// Halting the others takes a look at each. A program with more cannot rely on which descriptors are free anyway.
enum { MOST_THREADS_TO_HALT = 64 };
static const char see_locked[] = "; see ulimit -l";

// perforate opens a thread's events, as the program may lack the privilege. The program must still map them: only then
// may it read the CPU's counters.
struct opened {
	struct switch_ring *switches;
	struct counters *core;
	int *fds;				    // array: those that the program is to map, the rings first
	const struct perf_event_mmap_page ***pages; // array: where the block has each
	size_t ring_count;
};

static int open_ring(const struct thread *thread, struct opened *opened, struct perf_event_attr attr,
		     const struct perf_event_mmap_page **page, struct switch_ring **ours)
{
	int errnum = 0, fd = kernel_open_event(&attr, thread->task->tid, -1);
	if (fd < 0)
		return -fd;
	arrput(opened->fds, fd);
	arrput(opened->pages, page);
	opened->ring_count++;
	*ours = switch_ring_map(fd, &errnum);
	if (*ours)
		arrput(state_of(thread)->place.rings, switch_ring_hold(*ours));
	return errnum;
}

static int open_rings(struct thread *thread, const struct patch_run *run, struct opened *opened)
{
	const struct counter_plan *plan = thread->space->tracee->options.plan;
	struct runtime_block *block = block_of(thread);
	// Groups that take turns are scaled by the time on a CPU.
	bool needs_switches =
		run->meter.clocks || run->meter.switches || (arrlen(run->groups) > 1 && plan->can_see_switches);
	int errnum = needs_switches
			     ? open_ring(thread, opened, switch_records_attr(), &block->switch_page, &opened->switches)
			     : 0;
	for (size_t i = 0; !errnum && i < run->meter.fault_count; i++) {
		struct perf_event_attr attr = plan->list->events[run->fault_events[i]].attr;
		attr.sample_period = 1; // Each event adds a struct raw_fault to the ring.
		attr.sample_type = PERF_SAMPLE_ADDR;
		errnum = open_ring(thread, opened, attr, &block->fault_pages[i], &state_of(thread)->fault_rings[i]);
	}
	return errnum;
}

static int open_core(struct thread *thread, const struct patch_run *run, struct opened *opened)
{
	struct runtime_counters *counters = &block_of(thread)->counters;
	bool is_mapped = run->core.access != ACCESS_STOP;
	int errnum = 0;
	const struct tracee_options *options = &thread->space->tracee->options;
	SCOPED(array_free)
	const struct counter_group **groups =
		counter_plan_pass(options->plan, options->pass, thread->account->serial - 1);
	FOR_EACH(group, groups)
		for (size_t kind = 0; !errnum && kind < run->core.kind_count; kind++)
			errnum = counters_add_core(
				opened->core, options->plan,
				(struct core_opening){ *group, kind, thread->task->tid, is_mapped, false });
	SCOPED(array_free) struct open_counter *list = is_mapped ? counters_list(opened->core) : NULL;
	settings_clear_pages(counters, state_of(thread)->place.address + offsetof(struct runtime_block, counters));
	FOR_EACH(counter, list) {
		arrput(opened->fds, counter->fd);
		arrput(opened->pages, &counters->pages[settings_counter_of(run, counter->event)][counter->kind]);
	}
	return errnum;
}

// The kernel takes the address as a hint.
static int map_in_program(struct thread *thread, int fd, size_t pages, const struct perf_event_mmap_page **out)
{
	struct block_place *place = &state_of(thread)->place;
	uint64_t size = pages * (size_t)getpagesize(), hint = place->mapped ? arrlast(place->mapped).end : place->pages;
	int64_t address = thread_syscall(
		thread, SYS_mmap, (uint64_t[6]){ hint, size, PROT_READ, MAP_SHARED | MAP_POPULATE, (uint64_t)fd });
	if (address < 0)
		return (int)-address;
	if (place->mapped && arrlast(place->mapped).end == (uint64_t)address)
		arrlast(place->mapped).end += size;
	else
		arrput(place->mapped, ((struct span){ (uint64_t)address, (uint64_t)address + size }));
	*out = (const struct perf_event_mmap_page *)address;
	return 0;
}

// `advice` is for a refusal or a lack of memory.
static const char *refusal(struct thread *thread, const char *failure, int errnum, const char *advice)
{
	struct patch_run *run = run_of(thread->space->tracee);
	if (!thread_may_inject(thread))
		return "the program has a seccomp filter";
	SCOPED(free)
	char *text = text_format("%s (%s)%s", failure, strerror(errnum),
				 errnum == EMFILE		       ? "; see ulimit -n"
				 : errnum == EPERM || errnum == ENOMEM ? advice
								       : "");
	strings_add_once(&run->refusals, text);
	char **known = run->refusals;
	while (!text_equal(*known, text))
		known++;
	return *known;
}

// The mappings keep the events alive, so the program has the descriptors only for a moment. Returns NULL, or why not.
static const char *map_all(struct thread *thread, const struct opened *opened)
{
	const struct block_place *place = &state_of(thread)->place;
	// The runtime is never so deep in its stack when it asks for this.
	struct scratch scratch = { (char *)place->block - RUNTIME_STACK_SIZE, place->address - RUNTIME_STACK_SIZE };
	SCOPED(array_free) int *theirs = NULL;
	if (arrlen(thread->space->threads) <= MOST_THREADS_TO_HALT)
		FOR_EACH(other, thread->space->threads) // So that none sees the descriptors.
			if (*other != thread)
				task_halt_if_running((*other)->task, NULL);
	int errnum = thread_give_descriptors(thread, opened->fds, scratch, &theirs);
	const char *reason = errnum ? refusal(thread, "its counters could not be handed to the program", errnum,
					      "; allow Unix sockets, or in a container --cap-add SYS_PTRACE")
				    : NULL;
	for (size_t i = 0; i < arrlenu(theirs); i++) {
		if (!reason &&
		    (errnum = map_in_program(thread, theirs[i], i < opened->ring_count ? 2 : 1, opened->pages[i])))
			reason = refusal(thread, "the program could not map its counters", errnum, see_locked);
		thread_syscall(thread, SYS_close, (uint64_t[6]){ (uint64_t)theirs[i] });
	}
	return reason;
}

static const volatile uint64_t *head_of(const struct perf_event_mmap_page *page)
{
	return (const volatile uint64_t *)((uintptr_t)page + offsetof(struct perf_event_mmap_page, data_head));
}

const char *counters_map(struct thread *thread)
{
	const struct patch_run *run = run_of(thread->space->tracee);
	struct patch_thread *state = state_of(thread);
	struct runtime_block *block = block_of(thread);
	struct opened opened = { .core = counters_none() };
	counters_unmap(thread, &state->place);
	int errnum = open_rings(thread, run, &opened);
	if (!errnum && run->groups)
		errnum = open_core(thread, run, &opened);
	const char *reason = errnum ? refusal(thread, "its counters could not be opened", errnum, see_locked) : NULL;
	if (!reason && opened.fds)
		reason = map_all(thread, &opened);
	for (size_t i = 0; i < opened.ring_count; i++)
		kernel_close_event(opened.fds[i]);
	arrfree(opened.fds);
	arrfree(opened.pages);
	if (reason) {
		switch_ring_close(opened.switches);
		counters_close(opened.core);
		return reason;
	}
	if (opened.switches) {
		block->switch_head = head_of(block->switch_page);
		state->switch_page = switch_ring_page(opened.switches);
	}
	if (run->meter.fault_count)
		block->fault_head = head_of(block->fault_pages[0]);
	meter_start_for_stops(thread->meter, opened.switches, opened.core);
	block->has_counters = state->has_counters = true;
	return NULL;
}

void counters_as_of_stop(const struct thread *thread, struct core_reading *reading, struct core_times *times)
{
	const struct core_settings *core = &run_of(thread->space->tracee)->core;
	const uint64_t *net = meter_reading(thread->meter).channels;
	for (size_t i = 0; i < core->count; i++)
		reading->counts[i] = core->access == ACCESS_STOP ? net[core->channels[i]]
								 : meter_raw_count(thread->meter, core->channels[i]);
	reading->attempts = 1;
	times->active = 0;
	for (size_t i = 0; i < core->group_count; i++) {
		uint64_t running = meter_raw_count(thread->meter, core->times[i] + 1U);
		times->active |= (uint32_t)(running != times->running[i]) << i;
		times->enabled[i] = meter_raw_count(thread->meter, core->times[i]);
		times->running[i] = running;
	}
}

void counters_serve_reading(struct thread *thread, bool is_last)
{
	struct runtime_counters *counters = &block_of(thread)->counters;
	counters_as_of_stop(thread, is_last ? &counters->meter.reading : &counters->first, &counters->times);
	if (is_last)
		counters->meter.times = counters->times;
}

void counters_tell_stops(const struct thread *thread, uint64_t *counts)
{
	const struct core_settings *core = &run_of(thread->space->tracee)->core;
	for (size_t i = 0; i < core->count; i++)
		counts[i] = core->access == ACCESS_STOP ? 0 : meter_stop_count(thread->meter, core->channels[i]);
}

void counters_release(struct patch_thread *state)
{
	for (size_t i = 0; i < MAX_FAULT_RINGS; i++)
		switch_ring_close(TAKE(state->fault_rings[i]));
	state->switch_page = NULL;
	state->has_counters = false;
}

void counters_forget(struct block_place *place)
{
	FOR_EACH(ring, place->rings)
		switch_ring_close(*ring);
	arrfree(place->rings);
	arrfree(place->mapped);
}

void counters_unmap(struct thread *thread, struct block_place *place)
{
	FOR_EACH(span, place->mapped)
		thread_syscall(thread, SYS_munmap, (uint64_t[6]){ span->start, span->end - span->start });
	counters_forget(place);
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
	meter_start_for_stops(thread->meter, NULL, counters_none());
	counters_release(state);
	counters_unmap(thread, &state->place);
}
