#include "patch/drain.h"

#include "base/clock.h"
#include "patch/stubs.h"
#include "tracee/breakpoints.h"
#include "tracee/hit.h"

enum {
	SAMPLE_SIZE = sizeof(struct perf_event_header),
	SMALLEST_PAGE = 4096,
	MOST_REPEATS = 4096,
	PREFETCH_DISTANCE = 2048
};
#define HALF_NANOSECOND (UINT64_C(1) << 31)

// For what is checked and then used: another thread of the program may write there in between.
#define READ_ONCE(field) __atomic_load_n(&(field), __ATOMIC_RELAXED)

static uint64_t first_record(const struct ring *ring)
{
	return ring->address + sizeof *ring->header;
}

static struct span recording_stack(const struct thread *thread)
{
	struct span own = thread->own_stack;
	return ring_of(thread)->refusal || thread_needs_stops(thread)
		       ? (struct span){ 0 }
		       : (struct span){ GREATER(own.start, own.end - LESSER(own.end, (uint64_t)UINT32_MAX)), own.end };
}

bool drain_can_record(struct thread *thread)
{
	return ring_of(thread)->is_ready && span_holds(recording_stack(thread), arch_sp(task_regs(thread->task)));
}

void drain_prepare(struct thread *thread)
{
	struct ring *ring = ring_of(thread);
	const struct tracee *tracee = thread->space->tracee;
	if (!ring->is_ready)
		return;
	size_t size = ring_record_size(recorder_of(tracee)->counters, recorder_of(tracee)->core_counters);
	ring->stack = recording_stack(thread);
	ring->header->stack_start = ring->stack.start;
	ring->header->stack_size = ring->stack.end - ring->stack.start;
	ring->header->next = first_record(ring);
	// With a row for each call, no record may wait.
	ring->header->limit = tracee->options.streams_calls ? first_record(ring) + (ring->repeats ? 2 : 1) * size
							    : ring->address + ring->usable - 2 * size;
	ring->header->switch_limit = meter_switch_limit(thread->meter);
	ring->header->idle_time = meter_idle_time(thread->meter);
	// Both kinds of counter have seen the same events, so what perforate has read tells where the heads are.
	for (size_t i = 1; i < recorder_of(tracee)->counters; i++)
		ring->heads[i] =
			(uint32_t)(meter_raw_count(thread->meter, recorder_of(tracee)->events[i]) - ring->bases[i]) *
			SAMPLE_SIZE;
}

static bool is_known_return(const struct ring *ring, uint64_t address)
{
	size_t index = known_return_index(address);
	return address &&
	       (ring->header->known_returns[index] == address || ring->header->known_returns[index ^ 1] == address);
}

// Stubs will not ask again, so the breakpoint stays for good.
static bool learn_return(struct thread *thread, uint64_t address)
{
	uint64_t *known = ring_of(thread)->header->known_returns;
	size_t index = known_return_index(address);
	struct breakpoint *breakpoint = breakpoint_plant(thread, address);
	if (!breakpoint)
		return false;
	if (known[index])
		known[index ^ 1] = known[index];
	known[index] = ring_of(thread)->learned = address;
	breakpoint->pinned = true;
	return true;
}

void drain_forget_returns(struct address_space *space, struct span span)
{
	FOR_EACH(thread, space->threads)
		for (size_t i = 0; ring_of(*thread)->is_ready && i < KNOWN_RETURNS; i++)
			if (span_holds(span, ring_of(*thread)->header->known_returns[i]))
				ring_of(*thread)->header->known_returns[i] = 0;
}

static void cross(struct thread *thread, const struct recorded_site *recorded, const struct ring_record *record)
{
	const struct insn *insn = &recorded->insn;
	uint64_t sp = ring_of(thread)->stack.start + record->sp;
	thread_cross(thread,
		     &(struct hit){ .site = recorded->site,
				    .address = insn->address,
				    .sp = sp,
				    .frame = hit_frame(recorded->site, sp, sp + (uint32_t)(record->fp - (uint32_t)sp)),
				    .return_address = recorded->has_return && !ring_of(thread)->lacks_return
							      ? record->return_address
							      : 0,
				    .jump_taken = insn->flow == FLOW_BRANCH
							  ? arch_recorded_branch_taken(insn, record->flags)
							  : insn->flow == FLOW_JUMP });
}

struct draining {
	const uint8_t *records;
	size_t count, record_size, counters;
	struct clock_pair now;
	uint64_t tick_scale; // Nanoseconds, with 32 bits of fraction.
	uint64_t stub_cost;  // The same.
};

static inline uint64_t time_of(const struct draining *draining, const struct ring_record *record)
{
	return draining->now.time -
	       (uint64_t)((unsigned __int128)(draining->now.ticks - LESSER(record->ticks, draining->now.ticks)) *
				  draining->tick_scale >>
			  32);
}

// A fault that comes with a stub's write to a page below any seen so far may be the stub's own.
static void note_deep_write(struct thread *thread, const struct recorded_site *recorded,
			    const struct ring_record *record)
{
	struct tracee *tracee = thread->space->tracee;
	struct ring *ring = ring_of(thread);
	uint64_t sp = ring->stack.start + record->sp, page = (sp - recorded->spill) / SMALLEST_PAGE;
	if (ring->lowest_page && page >= ring->lowest_page)
		return;
	ring->lowest_page = page;
	if (recorder_of(tracee)->counters > 1 && page != sp / SMALLEST_PAGE && record->heads[1] != ring->heads[1])
		recorder_of(tracee)->doubtful_faults++;
}

static bool pass_core_counts(struct thread *thread, const struct recorded_site *recorded,
			     const struct ring_record *record)
{
	const struct recorder *recorder = recorder_of(thread->space->tracee);
	return meter_take_core_record(thread->meter, (struct core_record){ recorder->core, &recorder->core_costs,
									   ring_core_counts(record, recorder->counters),
									   recorded->lead, recorded->whole,
									   ring_of(thread)->follows_stop });
}

static void pass_record(struct thread *thread, const struct draining *draining, const struct ring_record *record)
{
	struct ring *ring = ring_of(thread);
	const struct recorder *recorder = recorder_of(thread->space->tracee);
	ring->cost_owed = (uint32_t)ring->cost_owed + draining->stub_cost;
	struct stub_record reading = { .time = time_of(draining, record),
				       .cost = ring->cost_owed >> 32,
				       .switch_head = recorder->counters ? record->heads[0] : 0,
				       .follows_stop = ring->follows_stop };
	for (size_t i = 1; i < recorder->counters; i++) {
		if (record->heads[i] != ring->heads[i])
			meter_add_count(thread->meter, recorder->events[i],
					(record->heads[i] - ring->heads[i]) / SAMPLE_SIZE, !ring->follows_stop);
		ring->heads[i] = record->heads[i];
	}
	meter_take_record(thread->meter, &reading);
	ring->follows_stop = false;
}

static const struct ring_record *record_at(const struct draining *draining, size_t index)
{
	return (const struct ring_record *)(draining->records + index * draining->record_size);
}

// As the first of a pair did, with no event in between.
static bool repeats_record(const struct draining *draining, const struct ring_record *record,
			   const struct ring_record *model, const struct ring_record *latest)
{
	bool same = record->id == model->id && record->sp == model->sp;
	for (size_t i = 0; i < draining->counters; i++)
		same &= record->heads[i] == latest->heads[i];
	return same;
}

static bool is_alone(const struct recorded_site *recorded, enum action_kind kind)
{
	return recorded->site && arrlen(recorded->site->actions) == 1 && recorded->site->actions->kind == kind;
}

// Hot calls are mostly one short function, over and over. After a whole call that ended at `last`, takes the like
// calls that follow it all at once, and returns the number of their records.
static size_t take_repeated_calls(struct thread *thread, const struct draining *draining, size_t last)
{
	const struct recorded_site *sites = recorder_of(thread->space->tracee)->sites;
	const struct ring_record *entry = record_at(draining, last - 1), *exit = record_at(draining, last);
	uint32_t entry_id = READ_ONCE(entry->id), exit_id = READ_ONCE(exit->id), durations[MOST_REPEATS];
	if (last + 2 >= draining->count || record_at(draining, last + 1)->id != entry_id ||
	    entry_id >= arrlenu(sites) || exit_id >= arrlenu(sites) || !is_alone(&sites[exit_id], ACTION_RETURN) ||
	    !is_alone(&sites[entry_id], ACTION_ENTER) || entry->sp != exit->sp ||
	    !account_can_repeat(thread->account, sites[entry_id].site->actions))
		return 0;
	uint64_t before = exit->ticks, inside = 0, between = 0, scale = draining->tick_scale,
		 cost = draining->stub_cost;
	size_t calls = 0;
	for (; calls < MOST_REPEATS && last + 2 * calls + 2 < draining->count; calls++) {
		const struct ring_record *in = record_at(draining, last + 2 * calls + 1),
					 *out = record_at(draining, last + 2 * calls + 2);
		uint64_t start = in->ticks, end = out->ticks;
		__builtin_prefetch((const uint8_t *)in + PREFETCH_DISTANCE);
		__builtin_prefetch((const uint8_t *)out + PREFETCH_DISTANCE);
		if (!repeats_record(draining, in, entry, exit) || !repeats_record(draining, out, exit, exit) ||
		    (start - before) >> 28 || (end - start) >> 28)
			break;
		durations[calls] = (uint32_t)((excess((end - start) * scale, cost) + HALF_NANOSECOND) >> 32);
		inside += durations[calls];
		between += (excess((start - before) * scale, cost) + HALF_NANOSECOND) >> 32;
		before = end;
	}
	if (!calls)
		return 0;
	meter_advance(thread->meter, time_of(draining, record_at(draining, last + 2 * calls)), inside + between);
	struct repetition repetition = { sites[entry_id].site->actions, durations, calls, calls * cost >> 32,
					 meter_clock_channels(thread->meter) };
	account_repeat(thread->account, &repetition, meter_reading(thread->meter));
	return 2 * calls;
}

// A stub records only on the thread's own stack. Made-up frames, each below the last, would open calls without end.
static bool is_plausible(const struct ring *ring, const struct draining *draining, const struct ring_record *record)
{
	// Cores' clocks may differ a little, and not by this much.
	return record->sp <= ring->stack.end - ring->stack.start && record->ticks &&
	       record->ticks / 2 < draining->now.ticks;
}

// False if the ring has been overwritten.
static bool take_records(struct thread *thread, const struct draining *draining)
{
	struct ring *ring = ring_of(thread);
	const struct recorder *recorder = recorder_of(thread->space->tracee);
	for (size_t i = 0, crossings = 0; i < draining->count; i++) {
		const struct ring_record *record = record_at(draining, i);
		uint32_t id = READ_ONCE(record->id);
		__builtin_prefetch((const uint8_t *)record + PREFETCH_DISTANCE);
		if (id >= arrlenu(recorder->sites) || !is_plausible(ring, draining, record) ||
		    (recorder->core && !pass_core_counts(thread, &recorder->sites[id], record)))
			return false;
		note_deep_write(thread, &recorder->sites[id], record);
		pass_record(thread, draining, record);
		ring->lacks_return = recorder->sites[id].has_return && !is_known_return(ring, record->return_address) &&
				     !learn_return(thread, record->return_address);
		if (!ring->repeats)
			cross(thread, &recorder->sites[id], record);
		crossings += !ring->repeats;
		ring->repeats = false;
		if (crossings > 1 && !recorder->core)
			i += take_repeated_calls(thread, draining, i);
	}
	return true;
}

void drain(struct thread *thread)
{
	struct ring *ring = ring_of(thread);
	struct recorder *recorder = recorder_of(thread->space->tracee);
	uint64_t filled = ring->is_ready ? READ_ONCE(ring->header->next) - first_record(ring) : 0,
		 room = ring->usable - sizeof *ring->header;
	if (ring->is_ready && !thread->task->gone)
		stub_restart(thread);
	if (ring->is_ready && (ring->header->stack_start != ring->stack.start ||
			       ring->header->stack_size != ring->stack.end - ring->stack.start))
		tracee_lose_records(thread->space->tracee);
	if (!filled)
		return;
	struct draining draining = { .now = recorder_calibrate(recorder),
				     .records = (const uint8_t *)(ring->header + 1),
				     .record_size = ring_record_size(recorder->counters, recorder->core_counters),
				     .counters = recorder->counters };
	draining.count = filled / draining.record_size;
	draining.tick_scale = (uint64_t)(recorder->tick_nanoseconds * 0x1p32);
	draining.stub_cost = (uint64_t)(recorder->stub_nanoseconds * 0x1p32);
	thread->keeps_stop = true;
	if (filled > room || filled % draining.record_size || !take_records(thread, &draining))
		tracee_lose_records(thread->space->tracee);
	ring->header->next = first_record(ring);
	thread->keeps_stop = false;
	ring->was_full = filled > room / 2;
}
