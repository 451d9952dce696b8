#include "probe/signals.h"

#include "probe/threads.h"
#include "probe/timeouts.h"
#include "probe/transfers.h"
#include "tracee/actions.h"
#include "tracee/engine.h"
#include "tracee/inject.h"
#include "tracee/resumptions.h"
#include "tracee/stacks.h"

#include <sys/syscall.h>

static bool blocks_trap(uint64_t mask)
{
	return mask & signal_bit(SIGTRAP);
}

void signals_note_syscall(struct thread *thread)
{
	const struct regs *regs = task_regs(thread->task);
	uint64_t number = arch_syscall_about_to_run(regs), argument = arch_syscall_argument(regs, 1), set;
	int first = (int)arch_syscall_argument(regs, 0);
	if (!argument || arch_syscall_argument(regs, 3) != sizeof set)
		return;
	if (number == SYS_rt_sigaction)
		actions_note_change(thread, first, argument);
	if (number == SYS_rt_sigprocmask && task_read(thread->task, argument, &set, sizeof set))
		thread->signal_mask = mask_after_change(thread->signal_mask, first, set);
}

static bool has_no_effect(struct dispositions dispositions, int signal)
{
	bool by_default = signal == SIGCHLD || signal == SIGURG || signal == SIGWINCH || signal == SIGCONT;
	return dispositions.ignored & signal_bit(signal) || (by_default && !(dispositions.caught & signal_bit(signal)));
}

static bool dumps_core(int signal)
{
	return signal_bit(signal) &
	       (signal_bit(SIGQUIT) | signal_bit(SIGILL) | signal_bit(SIGTRAP) | signal_bit(SIGABRT) |
		signal_bit(SIGBUS) | signal_bit(SIGFPE) | signal_bit(SIGSEGV) | signal_bit(SIGSYS));
}

// For some faults the address is that of the instruction.
static void show_original_address(struct thread *thread, int signal)
{
	uint64_t before = thread->moved_from ? thread->moved_from : arch_pc(task_regs(thread->task));
	thread_return_to_original(thread, signal);
	uint64_t after = arch_pc(task_regs(thread->task));
	siginfo_t info;
	if (after == before || (signal != SIGILL && signal != SIGFPE && signal != SIGSYS) ||
	    !task_signal_info(thread->task, &info) || info.si_code <= 0 || (uintptr_t)info.si_addr != before)
		return;
	memcpy(&info.si_addr, &after, sizeof after);
	task_set_signal_info(thread->task, &info);
}

// Another thread's trap could reset the handler just before the kernel looks for it. So the threads that may block
// SIGTRAP are halted, and what they have done already is mended.
static void secure_trap_handler(struct thread *thread)
{
	siginfo_t info;
	FOR_EACH(other, thread->space->threads)
		if (*other != thread && (*other)->process == thread->process &&
		    (blocks_trap((*other)->signal_mask) || space_moves_code(thread->space)))
			task_halt((*other)->task);
	if (task_dispositions(thread->task).caught & signal_bit(SIGTRAP) || !task_signal_info(thread->task, &info))
		return;
	thread_insist_on_injection(thread);
	actions_restore(thread, SIGTRAP);
	task_receive_again(thread->task, &info);
	meter_discard(thread->meter);
}

// The kernel kills for a fault that is ignored.
static bool is_ignored_trap(struct thread *thread)
{
	siginfo_t info;
	return thread_action(thread, SIGTRAP)->handler == HANDLER_IGNORE && task_signal_info(thread->task, &info) &&
	       info.si_code <= 0;
}

void signals_deliver(struct thread *thread, int signal)
{
	if (ENGINE_ASK(thread->space->tracee, defers, thread, signal)) {
		thread_resume(thread, signal);
		return;
	}
	bool is_trap = signal == SIGTRAP && thread->space->probed, is_dropped = is_trap && is_ignored_trap(thread);
	// Under a seccomp filter, a handler that a trap has reset is put back only now that it is needed.
	bool is_at_risk = is_trap && thread_action(thread, SIGTRAP)->handler > HANDLER_IGNORE &&
			  (thread->process->members > 1 || !thread_may_inject(thread));
	if (is_at_risk)
		secure_trap_handler(thread);
	struct dispositions dispositions = task_dispositions(thread->task);
	// The kernel drops such a signal at once, unless the thread is traced: then it interrupts a system call.
	bool is_ignored = is_dropped || has_no_effect(dispositions, signal);
	if (!is_ignored)
		timeout_end_by_signal(thread);
	if (is_ignored) {
		transfer_undo_interruption(thread);
	} else if (thread->space->probed &&
		   (dispositions.caught & signal_bit(signal) || dumps_core(signal) || !thread->moved_from)) {
		thread->is_dying = !(dispositions.caught & signal_bit(signal)) && dumps_core(signal);
		show_original_address(thread, signal);
		thread->signal_mask = task_signal_mask(thread->task);
		thread->interrupted = *task_regs(thread->task);
		thread->entering_handler = dispositions.caught & signal_bit(signal) && !thread->space->releasing;
	}
	if (probe_signal_index(signal) < PROBE_SIGNALS && thread_action(thread, signal)->flags & SA_RESETHAND)
		thread_action(thread, signal)->handler = HANDLER_DEFAULT;
	if (!thread->space->probed && dispositions.caught & signal_bit(signal))
		thread->interrupted = *task_regs(thread->task);
	thread_resume(thread, is_dropped ? 0 : signal);
	if (is_at_risk && (thread->entering_handler || thread->space->releasing))
		task_await_stop(thread->task);
}

// A probe on sigreturn would hide the trampoline from unwinders that know it by its bytes.
static void update_watch(struct thread *thread)
{
	thread->signal_mask = task_signal_mask(thread->task);
	thread->watching_handler = blocks_trap(thread->signal_mask) != thread->blocked_before_handler;
}

void signals_handler_entered(struct thread *thread)
{
	thread->entering_handler = false;
	if (!thread->watching_handler)
		thread->blocked_before_handler = blocks_trap(thread->signal_mask);
	update_watch(thread);
	stack_note_handler(thread);
	ENGINE_TELL(thread->space->tracee, handler_entered, thread);
}

void signals_syscall_stop(struct thread *thread)
{
	if (thread->watching_handler)
		update_watch(thread);
}
