#include "probe/guide.h"

#include "tracee/arena.h"
#include "tracee/breakpoints.h"
#include "tracee/engine.h"

// The kernel is still on its way to reporting the trap.
static bool has_just_trapped(struct address_space *space, uint64_t pc)
{
	struct regs regs = { 0 };
	arch_set_pc(&regs, pc);
	const struct breakpoint *breakpoint = breakpoint_at(space, arch_trap_address(&regs));
	return breakpoint && breakpoint->planted;
}

static bool find_original(struct task *task, struct frame_registers *frame)
{
	const struct thread *thread = task->data;
	bool found;
	if (!thread)
		return true;
	if (ENGINE_ASK(thread->space->tracee, locate_frame, thread->space, frame, &found))
		return found;
	if (!arenas_hold(thread->space, frame->pc))
		return !has_just_trapped(thread->space, frame->pc);
	const struct breakpoint *breakpoint = breakpoint_at(thread->space, arena_owner(thread->space, frame->pc));
	return breakpoint && relocated_find_original(&breakpoint->relocated, frame->pc - breakpoint->slot, frame);
}

// An interrupt would cut the rest of a transfer short for good.
static bool may_interrupt(const struct task *task)
{
	const struct thread *thread = task->data;
	return thread && !thread->is_new && !thread->transfer.is_active && !thread->entering_handler &&
	       !thread->watching_handler && !thread->resume_at && !thread->space->releasing &&
	       thread->space != thread->space->tracee->attaching;
}

static uint64_t open_since(const struct task *task)
{
	const struct thread *thread = task->data;
	uint64_t since = thread ? account_open_since(thread->account) : UINT64_MAX;
	return thread && since != UINT64_MAX ? since + (uint64_t)ENGINE_ASK(thread->space->tracee, clock_error, thread)
					     : since;
}

const struct sampler_guide prober_guide = { find_original, may_interrupt, open_since };
