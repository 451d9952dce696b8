#include "trace/wait.h"

#include "base/clock.h"

#include <errno.h>

bool wait_any(int flags, struct wait_result *out)
{
	out->tid = waitpid(-1, &out->status, __WALL | flags);
	out->time = clock_now();
	return out->tid > 0;
}

// It waits for any task: a thread group's leader is not reported dead while the deaths of the others are uncollected.
bool tracer_wait_for(struct task *task, int *status)
{
	struct tracer *tracer = task->tracer;
	for (size_t i = tracer->queue_start; i < arrlenu(tracer->queue); i++)
		task->gone |= tracer->queue[i].tid == task->tid;
	for (struct wait_result result; !task->gone;) {
		if (!wait_any(0, &result)) {
			task->gone = errno != EINTR;
			continue;
		}
		int event = event_of(result.status);
		if (result.tid == task->tid && WIFSTOPPED(result.status) && (!event || event == PTRACE_EVENT_STOP)) {
			*status = result.status;
			return true;
		}
		arrput(tracer->queue, result);
		task->gone = result.tid == task->tid;
	}
	return false;
}
