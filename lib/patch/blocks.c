#include "patch/blocks.h"

#include "patch/calibrate.h"
#include "patch/calls.h"
#include "patch/counters.h"
#include "patch/directory.h"
#include "patch/segments.h"
#include "patch/tables.h"
#include "tracee/inject.h"
#include "tracee/readings.h"
#include "tracee/stacks.h"

#include <unistd.h>

static bool make_place(struct thread *thread, struct block_place *out)
{
	struct patch_space *own = patches_of(thread->space);
	uint64_t address;
	char *memory = segments_allocate(thread, RUNTIME_STACK_SIZE + sizeof *out->block, &address);
	if (!memory || (arch.has_block_register && address / ZONE_SIZE != own->blocks / ZONE_SIZE))
		return false;
	// The pages of counters go where they displace none of the program's mappings, if that is free.
	const struct core_settings *core = &run_of(thread->space->tracee)->core;
	uint64_t size =
		(uint64_t)(2 * (1 + MAX_FAULT_RINGS) + core->count * core->kind_count) * (uint64_t)getpagesize();
	*out = (struct block_place){ .block = (struct runtime_block *)(memory + RUNTIME_STACK_SIZE),
				     .address = address + RUNTIME_STACK_SIZE,
				     .pages = arch.has_block_register
						      ? own->blocks + ZONE_SIZE / 2 + own->block_count * size
						      : shared_address_aside(thread->space, size) };
	own->block_count++;
	return true;
}

// The runtime renews the account itself, and keeps its memory.
static void prepare(struct thread *thread)
{
	const struct patch_space *own = patches_of(thread->space);
	const struct live_settings *settings = &run_of(thread->space->tracee)->meter;
	struct patch_thread *state = state_of(thread);
	struct runtime_block *block = block_of(thread), *theirs = (struct runtime_block *)state->place.address;
	*block = (struct runtime_block){ .frame.self = state->place.address,
					 .switch_head = &theirs->no_head,
					 .fault_head = &theirs->no_head,
					 .until_work_is_timed = 1,
					 .usual_cost = settings->usual_cost,
					 .clock = settings->clock,
					 .space = (struct runtime_space *)own->shared_address,
					 .account = block->account,
					 .serial = account_thread_move(thread->account, &own->view,
								       (uintptr_t)&theirs->account),
					 .calls = block->calls,
					 .call_room = state->place.call_room,
					 .is_exiting = thread->is_exiting,
					 .free = block->free,
					 .free_size = block->free_size };
	state->calls_taken = 0;
	stack_position(thread, task_regs(thread->task));
	block_note_handler(thread);
}

static const char *set_up(struct thread *thread)
{
	struct patch_space *own = patches_of(thread->space);
	struct patch_run *run = run_of(thread->space->tracee);
	struct patch_thread *state = state_of(thread);
	const char *reason =
		thread->space->has_shadow_stack ? "the program has a shadow stack" : directory_prepare(thread);
	if (reason)
		return reason;
	if (isnan(run->crossing_cost) && !calibrate_runtime(run, thread->space->tracee))
		return "perforate may not run the code that it writes";
	if (arrlen(own->spare))
		state->place = arrpop(own->spare);
	else if (!segments_start(thread) || !tables_start(thread) || !make_place(thread, &state->place))
		return thread_may_inject(thread) ? "memory could not be shared with the program"
						 : "the program has a seccomp filter";
	reason = directory_enter(thread);
	if (reason) {
		arrput(own->spare, state->place);
		state->place = (struct block_place){ 0 };
		return reason;
	}
	prepare(thread);
	return NULL;
}

bool block_give(struct thread *thread)
{
	struct patch_thread *state = state_of(thread);
	if (!block_of(thread) && !state->refusal && !thread->space->releasing)
		state->refusal = set_up(thread);
	return block_of(thread);
}

void block_publish(struct thread *thread)
{
	struct runtime_block *block = block_of(thread);
	if (!block)
		return;
	if (state_of(thread)->has_counters) {
		block->stops = meter_stop_totals(thread->meter);
		counters_tell_stops(thread, block->counters.stop_counts);
	}
	block->signal_mask = thread->signal_mask;
	block->own_stack.span = thread->own_stack;
	tables_tell(thread);
}

void block_note_handler(struct thread *thread)
{
	struct position position = thread->alternate_position;
	if (block_of(thread) && thread->alternate_stack.end)
		block_of(thread)->alternate_stack =
			(struct runtime_stack){ { thread->alternate_stack.start, thread->alternate_stack.end - 1 },
						position.stack,
						position.offset,
						position.shared_thread,
						position.is_goroutine };
}

static void take_last_counts(struct thread *thread, struct live_meter *meter, struct core_interval gap)
{
	const struct runtime_block *block = block_of(thread);
	struct core_settings settings = run_of(thread->space->tracee)->core;
	struct core_meter core = block->counters.meter;
	struct core_reading reading;
	struct core_times times = core.times;
	uint64_t stop_counts[MAX_CORE_COUNTERS], *gap_counts = thread->account->gap_counts;
	bool has_gap = !*(const uint8_t *)&block->is_between_readings;
	if (has_gap && settings.access == ACCESS_DIRECT) // No call is open.
		return;
	struct core_interval interval = has_gap ? gap : (struct core_interval){ 0 };
	interval.duration += meter->on_cpu_lately;
	interval.reading = &reading;
	interval.times = &times;
	interval.stop_counts = stop_counts;
	counters_as_of_stop(thread, &reading, &times);
	counters_tell_stops(thread, stop_counts);
	// Only the second half of a crossing lies in this interval.
	for (size_t i = 0; i < settings.count; i++) {
		settings.costs[times.kind % MAX_CORE_KINDS].between[i] /= 2;
		core.stop_costs[i] /= 2;
		core.owed[i] = 0;
	}
	core_meter_read(&core, &settings, &interval, has_gap ? gap_counts : meter->channels);
	gap_counts[CHANNEL_TIME] += has_gap;
}

// As the thread would take it, if it made a crossing now.
static void take_last_reading(struct thread *thread, uint64_t time, struct live_meter *meter)
{
	const struct patch_thread *state = state_of(thread);
	struct live_settings settings = run_of(thread->space->tracee)->meter;
	struct stop_totals stops = meter_stop_totals(thread->meter);
	struct live_sample sample = { .fine = live_fine_time(&settings.clock, arch_ticks()),
				      .switch_page = state->switch_page,
				      .stops = &stops };
	struct core_interval gap = block_gap(&block_of(thread)->counters, thread->account, meter->off_cpu);
	if (state->switch_page)
		sample.switch_head = READ_ONCE(state->switch_page->data_head);
	for (size_t i = 0; i < settings.fault_count; i++)
		sample.fault_heads[i] = READ_ONCE(switch_ring_page(state->fault_rings[i])->data_head);
	meter->fine = LESSER(meter->fine, sample.fine);
	meter->switch_head = LESSER(meter->switch_head, sample.switch_head);
	meter->cost = meter->carry = meter->least_carry = 0;
	live_meter_read(meter, &settings, &sample, time);
	if (run_of(thread->space->tracee)->groups)
		take_last_counts(thread, meter, gap);
}

void block_recall(struct thread *thread)
{
	struct patch_thread *state = state_of(thread);
	struct tracee *tracee = thread->space->tracee;
	struct runtime_block *block = block_of(thread);
	if (!block)
		return;
	calls_drain(thread);
	struct live_meter meter = block->meter;
	bool has_crossed = state->has_counters && block->account.serial == thread->account->serial;
	bool is_sound = block->frame.self == state->place.address && block->serial == thread->account->serial &&
			(has_crossed || !state->has_counters || !meter.fine);
	is_sound = account_thread_recall(thread->account) && is_sound;
	if (has_crossed && is_sound)
		take_last_reading(thread, thread->account->time, &meter);
	else
		account_thread_reading(thread->account, meter.channels);
	if (thread->account->wall || has_crossed)
		meter_continue(thread->meter, meter.channels);
	run_of(tracee)->doubtful_faults += (uint32_t)block->doubtful_faults;
	thread->is_exiting = *(const uint8_t *)&block->is_exiting;
	// Only a thread that goes on with traps is sure to be in the same program still.
	if (state->refusal)
		counters_unmap(thread, &state->place);
	else if (is_sound)
		arrput(patches_of(thread->space)->spare, state->place);
	else
		counters_forget(&state->place);
	if (!is_sound)
		tracee_lose_records(tracee);
	counters_release(state);
	directory_withdraw(thread);
	state->place = (struct block_place){ 0 };
}

void block_refuse(struct thread *thread, const char *reason)
{
	state_of(thread)->refusal = reason;
	block_recall(thread);
	directory_disown(thread);
	readings_start(thread);
}

void blocks_recall_space(struct thread *thread)
{
	struct patch_space *own = patches_of(thread->space);
	if (!own->shared || own->is_recalled)
		return;
	own->is_recalled = true;
	if (!account_family_recall(thread->account, &own->view,
				   own->shared_address + offsetof(struct runtime_space, family)))
		tracee_lose_records(thread->space->tracee);
}

void blocks_unmap(struct patch_space *own, struct thread *thread)
{
	FOR_EACH(place, own->spare) {
		if (thread)
			counters_unmap(thread, place);
		else
			counters_forget(place);
	}
	arrfree(own->spare);
	segments_unmap(own, thread);
}
