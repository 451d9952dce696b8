#include "count/preemption.h"

#include "count/trace.h"

enum { FURTHER = 32 << 10 }; // Bytes of trace.

bool preemption_defers(struct thread *thread, int signal)
{
	struct translation *translation = translation_of(thread);
	siginfo_t info;
	if (signal != SIGURG || !thread->space->is_go || !translation->has_left_handler || translation->is_inside ||
	    !trace_is_empty(thread) || !task_signal_info(thread->task, &info) || info.si_code != SI_TKILL)
		return false;
	task_set_signal_mask(thread->task, task_signal_mask(thread->task) | signal_bit(SIGURG));
	return translation->defers_preemption = true;
}

// It also stops at its next system call.
void preemption_arrange_stop(struct thread *thread)
{
	if (!translation_of(thread)->defers_preemption)
		return;
	if (translation_of(thread)->is_inside)
		trace_shorten(thread, FURTHER);
	else
		task_interrupt(thread->task);
}

void preemption_allow(struct thread *thread)
{
	if (translation_of(thread)->defers_preemption && !thread->task->gone)
		task_set_signal_mask(thread->task, task_signal_mask(thread->task) & ~signal_bit(SIGURG));
	translation_of(thread)->defers_preemption = false;
}
