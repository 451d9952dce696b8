#include "probe/release.h"

#include "probe/loading.h"
#include "probe/threads.h"
#include "tracee/arena.h"
#include "tracee/breakpoints.h"
#include "tracee/engine.h"
#include "tracee/resumptions.h"

void space_restore_code(struct address_space *space)
{
	// A thread that is dying has no memory to write through, so each is tried until the traps are out.
	FOR_EACH(thread, space->threads) {
		uint8_t byte;
		if (!arrlen(space->breakpoints) || !task_read((*thread)->task, arena_scratch(space), &byte, 1))
			continue;
		ENGINE_TELL(space->tracee, restore_code, *thread);
		for (ptrdiff_t i = 0; i < arrlen(space->breakpoints); i++)
			breakpoint_unplant(*thread, space->breakpoints[i]);
		break;
	}
}

void space_release(struct address_space *space, struct thread *stopped)
{
	if (space->releasing)
		return;
	FOR_EACH(thread, space->threads) {
		if (space->arenas && task_read((*thread)->task, arena_scratch(space), &(uint8_t){ 0 }, 1)) {
			space_audit(*thread);
			break;
		}
	}
	space->releasing = true;
	space_restore_code(space);
	FOR_EACH(thread, space->threads)
		if (*thread != stopped)
			task_interrupt((*thread)->task);
	if (stopped)
		stopped->held = arrlen(space->threads) > 1;
}

void space_abandon(struct address_space *space, struct thread *stopped, const char *problem)
{
	space->tracee->left_process = true;
	tracee_problem(space->tracee, "%s", problem);
	space_release(space, stopped);
}

void thread_release(struct thread *thread)
{
	struct task *task = thread->task;
	struct address_space *space = thread->space;
	// The trap was taken just before the interrupt, and its signal would kill a thread that nobody traces.
	if (thread->entering_handler || (space->probed && task_has_trap_pending(task))) {
		thread->entering_handler = false;
		ENGINE_TELL(space->tracee, before_resume, thread);
		meter_resume(thread->meter, false);
		task_resume(task, RESUME_RUN, 0);
		return;
	}
	thread_return_to_original(thread, 0);
	ENGINE_TELL(space->tracee, let_go, thread);
	if (arrlen(space->threads) == 1 && arrlen(space->arenas)) {
		ENGINE_TELL(space->tracee, unmap, thread);
		arenas_unmap(thread);
		thread_resume(thread, 0);
		return;
	}
	thread_end(thread);
	tracer_drop(task);
}

void release_all(struct tracee *tracee, struct tracer *tracer)
{
	tracee->releasing = true;
	for (size_t i = 0; i < tracer_task_count(tracer); i++) {
		const struct thread *thread = tracer_task_at(tracer, i)->data;
		if (thread)
			space_release(thread->space, NULL);
	}
}

void release_hurry(struct tracee *tracee, struct tracer *tracer)
{
	for (size_t i = 0; !tracee->hurrying && i < tracer_task_count(tracer); i++) {
		const struct thread *thread = tracer_task_at(tracer, i)->data;
		if (!thread || !thread->transfer.is_active)
			continue;
		tracee_problem(tracee, "thread %d was still blocked in a write, which now returns the count so far",
			       thread->task->tid);
		task_interrupt(thread->task);
	}
	tracee->hurrying = true;
}
