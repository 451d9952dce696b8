#include "tracee/actions.h"

#include "tracee/arena.h"
#include "tracee/inject.h"

#include <sys/syscall.h>

// The stack below the red zone takes the answer, and is put back.
static void ask_for_action(struct thread *thread, int signal)
{
	struct signal_action saved, *action = thread_action(thread, signal);
	uint64_t buffer = arch_sp(task_regs(thread->task)) - arch.red_zone - sizeof saved;
	if (!task_read(thread->task, buffer, &saved, sizeof saved))
		return;
	if (thread_syscall(thread, SYS_rt_sigaction,
			   (uint64_t[6]){ (uint64_t)signal, 0, buffer, sizeof action->mask }) == 0)
		task_read(thread->task, buffer, action, sizeof *action);
	task_write(thread->task, buffer, &saved, sizeof saved);
}

void actions_read(struct thread *thread, bool is_running)
{
	struct dispositions dispositions = task_dispositions(thread->task);
	thread->signal_mask = task_signal_mask(thread->task);
	for (int signal = 1; signal <= SIGSYS; signal++) {
		if (probe_signal_index(signal) == PROBE_SIGNALS)
			continue;
		thread_action(thread, signal)->handler =
			dispositions.ignored & signal_bit(signal) ? HANDLER_IGNORE : HANDLER_DEFAULT;
		if (is_running && dispositions.caught & signal_bit(signal))
			ask_for_action(thread, signal);
	}
}

void actions_note_change(struct thread *thread, int signal, uint64_t address)
{
	struct signal_action action;
	if (probe_signal_index(signal) < PROBE_SIGNALS && task_read(thread->task, address, &action, sizeof action))
		*thread_action(thread, signal) = action;
}

void actions_inherit(struct thread *child, const struct thread *parent, bool keeps_handlers)
{
	for (size_t i = 0; i < PROBE_SIGNALS; i++)
		if (keeps_handlers || parent->process->actions[i].handler == HANDLER_IGNORE)
			child->process->actions[i] = parent->process->actions[i];
}

bool actions_restore(struct thread *thread, int signal)
{
	const struct signal_action *action = thread_action(thread, signal);
	uint64_t buffer = arrlen(thread->space->arenas) ? arena_scratch(thread->space) : 0;
	return task_write(thread->task, buffer, action, sizeof *action) &&
	       thread_syscall(thread, SYS_rt_sigaction,
			      (uint64_t[6]){ (uint64_t)signal, buffer, 0, sizeof action->mask }) == 0;
}

static uint64_t other_faults(int signal)
{
	return (signal_bit(SIGILL) | signal_bit(SIGBUS) | signal_bit(SIGFPE) | signal_bit(SIGSEGV)) &
	       ~signal_bit(signal);
}

// The mask may have had a change that no probe saw. Programs block the signals of faults all together, or not at all.
static bool guess_blocked(uint64_t damaged, uint64_t shadow, int signal)
{
	uint64_t others = other_faults(signal);
	return (damaged & others) == (shadow & others) ? shadow & signal_bit(signal) : (damaged & others) == others;
}

void actions_repair_after_trap(struct thread *thread)
{
	uint64_t handler = thread_action(thread, SIGTRAP)->handler, damaged = task_signal_mask(thread->task);
	bool blocked = guess_blocked(damaged, thread->signal_mask, SIGTRAP) || damaged & signal_bit(SIGTRAP);
	thread->signal_mask = blocked ? damaged | signal_bit(SIGTRAP) : damaged;
	if (blocked)
		task_set_signal_mask(thread->task, thread->signal_mask);
	if (handler == HANDLER_IGNORE || (blocked && handler != HANDLER_DEFAULT))
		actions_restore(thread, SIGTRAP);
}

// The shadow of the mask misses the return of a fault's own handler. A handler that is still in place shows that the
// signal was not blocked, unless another thread's repair has just put it back.
void actions_repair_after_fault(struct thread *thread, int signal)
{
	if (probe_signal_index(signal) == PROBE_SIGNALS)
		return;
	uint64_t handler = thread_action(thread, signal)->handler, damaged = task_signal_mask(thread->task);
	struct dispositions now = task_dispositions(thread->task);
	bool was_reset = handler != HANDLER_DEFAULT && !((now.caught | now.ignored) & signal_bit(signal));
	bool blocked =
		guess_blocked(damaged, thread->signal_mask, signal) &&
		(handler <= HANDLER_IGNORE || was_reset || (damaged & other_faults(signal)) == other_faults(signal));
	if (blocked)
		task_set_signal_mask(thread->task, damaged | signal_bit(signal));
	if (was_reset)
		actions_restore(thread, signal);
}
