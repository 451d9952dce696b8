#include "patch/requests.h"

#include "patch/blocks.h"
#include "patch/calls.h"
#include "patch/counters.h"
#include "patch/image.h"
#include "patch/install.h"
#include "patch/segments.h"
#include "patch/stubs.h"
#include "patch/tables.h"
#include "tracee/actions.h"
#include "tracee/breakpoints.h"
#include "tracee/inject.h"
#include "tracee/jump_buffers.h"
#include "tracee/stacks.h"

static bool watch(struct thread *thread, uint64_t address, bool follows_call)
{
	struct breakpoint *breakpoint = install_breakpoint(thread, address);
	if (breakpoint) {
		breakpoint->pinned = true;
		breakpoint->follows_call |= follows_call && !breakpoint->site;
		install_jump(thread, breakpoint);
	}
	return tables_add_watch(thread, address, breakpoint);
}

static bool watch_longjmp(struct thread *thread, uint64_t saved)
{
	if (!pointer_guard_find(thread, saved))
		return true;
	patches_of(thread->space)->shared->pointer_guard = thread->space->pointer_guard;
	return watch(thread, pointer_demangle(thread->space->pointer_guard, saved), true);
}

static bool find_stack(struct thread *thread)
{
	struct regs regs;
	if (!stub_program_regs(thread, &regs))
		return false;
	struct position position = stack_position(thread, &regs);
	if (position.is_goroutine)
		tables_note_goroutine(thread, position.stack);
	block_of(thread)->asked_stack = (struct runtime_stack){ .id = position.stack,
								.offset = position.offset,
								.shared_thread = position.shared_thread,
								.is_goroutine = position.is_goroutine };
	return true;
}

static bool read_word(struct thread *thread, uint64_t address)
{
	uint64_t word = 0;
	bool is_readable = task_read_as_program(thread->task, address, &word, sizeof word);
	block_of(thread)->arguments[0] = word;
	block_of(thread)->arguments[1] = is_readable;
	return !is_readable || tables_publish_readable(thread, address);
}

static bool serve(struct thread *thread, uint64_t request, uint64_t first, uint64_t second)
{
	switch (request) {
	case REQUEST_READ:
		counters_serve_reading(thread, first);
		return true;
	case REQUEST_MEMORY:
		return segments_grow(thread, first);
	case REQUEST_WATCH:
		return watch(thread, first, second);
	case REQUEST_LONGJMP:
		return watch_longjmp(thread, first);
	case REQUEST_WORD:
		return read_word(thread, first);
	case REQUEST_STACK:
		return find_stack(thread);
	case REQUEST_COROUTINE:
		stack_announce(thread->space, (struct span){ first, second });
		return true;
	case REQUEST_ACTION:
		actions_note_change(thread, (int)first, second);
		return true;
	case REQUEST_CALL_SITE:
		return thread->account->details_at && tables_add_call_site(thread, first);
	case REQUEST_MMAP:
		breakpoint_expect_mmap(thread, first, second);
		return true;
	case REQUEST_DRAIN:
		return calls_make_room(thread);
	default:
		return false;
	}
}

static bool give_up(struct thread *thread, const char *reason)
{
	if (!stub_abandon_runtime(thread))
		return false;
	block_refuse(thread, reason);
	return true;
}

void request_serve(struct thread *thread)
{
	struct tracee *tracee = thread->space->tracee;
	struct runtime_block *block = block_of(thread);
	arch_set_pc(task_change_regs(thread->task),
		    patches_of(thread->space)->runtime + (uint64_t)runtime_offsets().request_trap + arch.trap_size);
	uint64_t request = block ? READ_ONCE(block->request) : 0;
	if (request == REQUEST_COUNTERS && !state_of(thread)->has_counters) {
		const char *refusal = counters_map(thread);
		if (refusal)
			give_up(thread, refusal);
		return;
	}
	if (!block ||
	    (serve(thread, request, block->arguments[0], block->arguments[1]) && tables_publish_stacks(thread)))
		return;
	// It was in the middle of a crossing.
	if (task_is_stopped(thread->task) && give_up(thread, "no more memory could be shared with the program") &&
	    !tracee->lost_records) {
		tracee->lost_records = true;
		tracee_problem(tracee, "no more memory could be shared with the program, so calls may be missing; see "
				       "ulimit -v, or try --engine=trap");
	}
}

// The stop for such a fault makes the thread try again, which would never end if it has lost the right to read.
static bool keeps_faulting(struct thread *thread)
{
	struct patch_thread *state = state_of(thread);
	uint64_t crossing = READ_ONCE(block_of(thread)->account.crossings);
	state->skipped_reads = crossing == state->skipping_crossing ? state->skipped_reads + 1 : 1;
	state->skipping_crossing = crossing;
	return state->skipped_reads > MAX_CORE_COUNTERS;
}

static bool give_up_reading(struct thread *thread)
{
	struct tracee *tracee = thread->space->tracee;
	counters_serve_reading(thread, true); // What it has read so far is no count.
	if (!tracee->lost_records)
		tracee_problem(tracee,
			       "the program may no longer read the hardware counters, so a call may be miscounted; "
			       "try --engine=trap");
	tracee->lost_records = true;
	return give_up(thread, "the program may no longer read the hardware counters");
}

bool request_survive_fault(struct thread *thread)
{
	uint64_t offset = arch_pc(task_regs(thread->task)) - patches_of(thread->space)->runtime;
	struct insn insn;
	if (offset == (uint64_t)runtime_offsets().risky_read) {
		arch_set_pc(task_change_regs(thread->task),
			    patches_of(thread->space)->runtime + (uint64_t)runtime_offsets().failed_read);
		return true;
	}
	bool is_decoded =
		offset < runtime_size() && arch_decode(runtime_image + offset, runtime_size() - offset, 0, &insn);
	if (is_decoded && arch_may_skip_read(&insn)) {
		if (block_of(thread) && keeps_faulting(thread))
			return give_up_reading(thread);
		arch_set_pc(task_change_regs(thread->task), arch_pc(task_regs(thread->task)) + insn.size);
		return true;
	}
	// That is the first thing that a crossing does.
	if (is_decoded && arch_reads_ticks(&insn))
		return give_up(thread, "the program has forbidden reading the CPU's clock");
	tracee_lose_records(thread->space->tracee);
	return give_up(thread, "the program wrote over perforate's records");
}
