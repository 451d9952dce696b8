#include "trace/excursion.h"

#include "trace/wait.h"

void excursion_begin(struct excursion *excursion, struct task *task)
{
	*excursion = (struct excursion){ .task = task, .mask = task_signal_mask(task) };
	task_signal_info(task, &excursion->info);
	task_set_signal_mask(task, ~SYNCHRONOUS_SIGNALS);
}

int excursion_run(struct excursion *excursion, enum resume how)
{
	struct task *task = excursion->task;
	siginfo_t info;
	for (int status;;) {
		task_resume(task, how, 0);
		if (!tracer_wait_for(task, &status))
			return 0;
		if (event_of(status) == PTRACE_EVENT_STOP) {
			excursion->was_interrupted = true;
		} else if (WSTOPSIG(status) != SIGSTOP && task_signal_info(task, &info) && info.si_code > 0) {
			excursion->code = info.si_code;
			return WSTOPSIG(status);
		} else {
			excursion->postponed |= signal_bit(WSTOPSIG(status));
		}
	}
}

void excursion_end(struct excursion *excursion, bool has_injected)
{
	struct task *task = excursion->task;
	bool was_signal = excursion->info.si_code >> 8 != PTRACE_EVENT_STOP;
	if (task->gone)
		return;
	if (has_injected && was_signal)
		task_receive_again(task, &(siginfo_t){ .si_signo = SIGSEGV });
	task_set_signal_mask(task, excursion->mask);
	task_set_signal_info(task, &excursion->info);
	for (int signal = 1; signal <= SIGSYS; signal++)
		if (excursion->postponed & signal_bit(signal))
			syscall(SYS_tgkill, task->pid, task->tid, signal);
	if (excursion->was_interrupted)
		task_interrupt(task);
}
