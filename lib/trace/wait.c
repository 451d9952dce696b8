#include "trace/wait.h"

#include "base/clock.h"
#include "base/file.h"

#include <errno.h>
#include <limits.h>
#include <sched.h>

enum { POLL_NANOSECONDS = 40 * 1000, INJECTION_POLL_NANOSECONDS = 150 * 1000, MOST_POLLS_SKIPPED = 256 };

bool wait_any(int flags, struct wait_result *out)
{
	out->tid = waitpid(-1, &out->status, __WALL | flags);
	out->time = clock_now();
	return out->tid > 0;
}

// A container may have many CPUs, and a quota that polling would use up.
static unsigned cpus_of_quota(void)
{
	SCOPED(free) char *limit = file_read_setting("/sys/fs/cgroup/cpu.max");
	char *rest;
	unsigned long quota = limit ? strtoul(limit, &rest, 10) : 0, period = quota ? strtoul(rest, NULL, 10) : 0;
	return period ? (unsigned)LESSER(GREATER(quota / period, 1UL), (unsigned long)UINT_MAX) : UINT_MAX;
}

unsigned count_cpus(struct tracer *tracer)
{
	cpu_set_t allowed;
	if (tracer->cpus)
		return tracer->cpus;
	unsigned count = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (unsigned)CPU_COUNT(&allowed) : 1,
		 quota = cpus_of_quota();
	return tracer->cpus = LESSER(count, quota);
}

// Each poll in vain doubles the number of waits that go without.
static bool poll_briefly(struct polling *polling, uint64_t nanoseconds, struct wait_result *out)
{
	if (polling->to_skip && polling->to_skip--)
		return false;
	uint64_t deadline = clock_now() + nanoseconds;
	while (!wait_any(WNOHANG, out) && out->tid == 0 && out->time < deadline)
		continue;
	polling->backoff =
		out->tid > 0 ? polling->backoff / 2 : LESSER(2 * polling->backoff + 1, (unsigned)MOST_POLLS_SKIPPED);
	polling->to_skip = out->tid > 0 ? 0 : polling->backoff - 1;
	return out->tid > 0;
}

// Waking an idle CPU costs about a third of a stop. So while stops come thick and fast, and a CPU is to spare, the next
// one is polled for.
bool wait_for_next(struct tracer *tracer, struct wait_result *out)
{
	return (hmlenu(tracer->tasks) < count_cpus(tracer) && poll_briefly(&tracer->polling, POLL_NANOSECONDS, out)) ||
	       wait_any(0, out);
}

// It waits for any task: a thread group's leader is not reported dead while the deaths of the others are uncollected.
static bool wait_for_task(struct task *task, bool polls, int *status)
{
	struct tracer *tracer = task->tracer;
	for (size_t i = tracer->queue_start; i < arrlenu(tracer->queue); i++)
		task->gone |= tracer->queue[i].tid == task->tid;
	for (struct wait_result result; !task->gone;) {
		if (!(polls && poll_briefly(&tracer->injection_polling, INJECTION_POLL_NANOSECONDS, &result)) &&
		    !wait_any(0, &result)) {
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

bool tracer_wait_for(struct task *task, int *status)
{
	return wait_for_task(task, false, status);
}

bool tracer_wait_for_injected(struct task *task, int *status)
{
	return wait_for_task(task, count_cpus(task->tracer) > 1, status);
}
