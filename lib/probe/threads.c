#include "probe/threads.h"

#include "tracee/breakpoints.h"
#include "tracee/engine.h"
#include "tracee/readings.h"
#include "tracee/resumptions.h"

struct thread *thread_begin(struct task *task, struct address_space *space, struct process *process)
{
	struct tracee *tracee = space->tracee;
	struct account_thread *sibling = arrlen(space->threads) ? space->threads[0]->account : NULL;
	if (!process) {
		process = NEW(struct process);
		process->ended = totals_create(tracee);
	}
	process->members++;
	struct thread *thread = NEW(struct thread);
	*thread = (struct thread){ .task = task,
				   .space = space,
				   .process = process,
				   .meter = meter_create(tracee->calibration),
				   .account =
					   account_thread_begin(tracee->options.account, sibling, task->pid, task->tid),
				   .is_new = true };
	ENGINE_TELL(tracee, begin_thread, thread);
	arrput(space->threads, thread);
	task->data = thread;
	return thread;
}

// A thread that is held waits for all the others to have gone.
static void resume_held(struct address_space *space)
{
	struct thread *last = space->threads[0];
	if (arrlen(space->threads) > 1 || !last->held)
		return;
	last->held = false;
	thread_resume(last, 0);
}

void thread_end(struct thread *thread)
{
	struct address_space *space = thread->space;
	ENGINE_TELL(space->tracee, end_thread, thread);
	readings_end_thread(thread);
	resumptions_forget(thread);
	breakpoint_arrived(thread, thread->landing);
	breakpoint_arrived(thread, thread->cleanup);
	for (size_t i = arrlenu(space->threads); i--;)
		if (space->threads[i] == thread)
			arrdelswap(space->threads, i);
	if (arrlen(space->threads))
		resume_held(space);
	else
		space_destroy(space);
	if (!--thread->process->members) {
		totals_release(&thread->process->ended);
		free(thread->process);
	}
	thread->task->data = NULL;
	meter_destroy(thread->meter);
	totals_release(&thread->summed);
	arrfree(thread->resolving);
	free(thread);
}

void thread_resume(struct thread *thread, int signal)
{
	struct address_space *space = thread->space;
	enum resume how = ENGINE_ASK(space->tracee, choose_code, thread);
	if (how == RESUME_RUN && (thread->watching_handler || thread->transfer.is_active || thread->timeout.deadline))
		how = RESUME_TO_SYSCALL;
	// A step with a signal stops at the handler's first instruction.
	if (thread->entering_handler)
		how = RESUME_STEP;
	// Any stop uses up an interrupt.
	if ((space->releasing && (!thread->transfer.is_active || space->tracee->hurrying)) ||
	    space == space->tracee->attaching)
		task_interrupt(thread->task);
	thread->generation_seen = thread->space->generation;
	thread->is_dying = false;
	ENGINE_TELL(space->tracee, before_resume, thread);
	meter_resume(thread->meter, false);
	task_resume(thread->task, how, signal);
}
