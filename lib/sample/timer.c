#include "sample/timer.h"

#include "base/descriptor.h"
#include "base/file.h"
#include "base/text.h"

#include <fcntl.h>
#include <unistd.h>

static int open_file(pid_t tid, const char *name)
{
	SCOPED(free) char *path = text_format("/proc/%d/task/%d/%s", tid, tid, name);
	return descriptor_keep(open(path, O_RDONLY | O_CLOEXEC));
}

struct thread_timer thread_timer_open(pid_t tid)
{
	return (struct thread_timer){ .state = open_file(tid, "stat"), .schedule = open_file(tid, "schedstat") };
}

void thread_timer_close(struct thread_timer *timer)
{
	descriptor_close(timer->state);
	descriptor_close(timer->schedule);
}

bool thread_timer_is_running(const struct thread_timer *timer)
{
	char text[64] = "";
	const char *name_end = pread(timer->state, text, sizeof text - 1, 0) > 0 ? strrchr(text, ')') : NULL;
	return name_end && text_starts(name_end, ") R");
}

static uint64_t read_cpu_time(int schedule)
{
	char text[32] = "";
	return pread(schedule, text, sizeof text - 1, 0) > 0 ? strtoull(text, NULL, 10) : 0;
}

uint64_t thread_cpu_time(pid_t tid)
{
	SCOPED(descriptor_close) int schedule = open_file(tid, "schedstat");
	return read_cpu_time(schedule);
}

bool thread_timer_is_due(struct thread_timer *timer, uint64_t period)
{
	uint64_t cpu_time = read_cpu_time(timer->schedule);
	if (!cpu_time) // The kernel keeps no such record.
		return true;
	timer->credit = LESSER(timer->credit + (int64_t)(cpu_time - timer->cpu_time), 2 * (int64_t)period);
	timer->cpu_time = cpu_time;
	if (timer->credit < (int64_t)period / 2)
		return false;
	timer->credit -= (int64_t)period;
	return true;
}

static bool read_word(void *context, uint64_t address, uint64_t *out)
{
	struct stack_window *window = context;
	uint64_t offset = address % sizeof window->bytes, start = address - offset;
	if (offset > sizeof window->bytes - sizeof *out)
		return task_read(window->task, address, out, sizeof *out);
	if (!span_holds(window->span, address)) {
		window->span = (struct span){ 0 };
		if (!task_read(window->task, start, window->bytes, sizeof window->bytes))
			return false;
		window->span = (struct span){ start, start + sizeof window->bytes };
	}
	memcpy(out, window->bytes + offset, sizeof *out);
	return true;
}

struct snapshot snapshot_of_task(struct task *task, uint64_t time, struct stack_window *window)
{
	struct snapshot snapshot = { .tid = task->tid, .time = time, .memory = { read_word, window } };
	window->task = task;
	window->span = (struct span){ 0 };
	arch_frame_from_regs(task_regs(task), &snapshot.registers);
	return snapshot;
}
