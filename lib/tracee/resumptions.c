#include "tracee/resumptions.h"

#include "tracee/breakpoints.h"
#include "tracee/engine.h"
#include "tracee/stacks.h"

// A crossing at or above a resumption's frame shows that the handler has ended, one way or another.
bool resumptions_take(struct thread *thread, uint64_t stack, uint64_t sp, uint64_t address)
{
	struct address_space *space = thread->space;
	bool found = false;
	for (size_t i = arrlenu(space->resumptions); i--;) {
		const struct resumption *resumption = &space->resumptions[i];
		if (resumption->stack != stack || (!stack && resumption->owner != thread) || resumption->sp > sp)
			continue;
		found |= resumption->crossed && resumption->sp == sp && resumption->address == address;
		arrdelswap(space->resumptions, i);
	}
	return found;
}

bool resumptions_await(const struct address_space *space, uint64_t stack)
{
	FOR_EACH(resumption, space->resumptions)
		if (resumption->stack == stack)
			return true;
	return false;
}

void resumptions_forget(struct thread *thread)
{
	resumptions_take(thread, 0, UINT64_MAX, 0);
}

void thread_return_to_original(struct thread *thread, int signal)
{
	if (thread->resume_at)
		arch_set_pc(task_change_regs(thread->task), thread->resume_at);
	thread->resume_at = 0;
	const struct breakpoint *again = breakpoint_leave_slot(thread);
	bool crossed = ENGINE_ASK(thread->space->tracee, leave, thread, signal) || (again && again->site);
	if (!crossed && !space_moves_code(thread->space))
		return;
	const struct regs *regs = task_regs(thread->task);
	struct position position = stack_position(thread, regs);
	struct resumption resumption = { position.stack, arch_sp(regs) + position.offset,
					 again ? again->insn.address : arch_pc(regs), thread, crossed };
	// A second signal may come before the thread has moved.
	resumption.crossed |= resumptions_take(thread, resumption.stack, resumption.sp, resumption.address);
	arrput(thread->space->resumptions, resumption);
}
