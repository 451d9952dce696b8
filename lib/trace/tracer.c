#include "trace/tracer.h"

#include "base/clock.h"
#include "base/file.h"
#include "trace/wait.h"

#include <errno.h>
#include <linux/sched.h>

pid_t tracer_root(const struct tracer *tracer)
{
	return tracer->root;
}

size_t tracer_task_count(const struct tracer *tracer)
{
	return hmlenu(tracer->tasks);
}

struct task *tracer_task_at(const struct tracer *tracer, size_t index)
{
	return tracer->tasks[index].value;
}

struct task *tracer_find(struct tracer *tracer, pid_t tid)
{
	return hmget(tracer->tasks, tid);
}

static void join_space(struct task *task, struct space *space)
{
	if (!space) {
		space = NEW(struct space);
		space->memory = -1;
	}
	task->space = space;
	space->tasks++;
}

static void leave_space(struct task *task)
{
	if (--task->space->tasks)
		return;
	descriptor_close(task->space->memory);
	free(task->space);
}

struct task *tracer_add_task(struct tracer *tracer, pid_t tid, pid_t pid, struct space *space)
{
	struct task *task = NEW(struct task);
	*task = (struct task){ .tracer = tracer, .tid = tid, .pid = pid };
	join_space(task, space);
	hmput(tracer->tasks, tid, task);
	return task;
}

void tracer_drop(struct task *task)
{
	task_flush_regs(task);
	if (!task->gone)
		request(PTRACE_DETACH, task->tid, 0, 0);
	(void)hmdel(task->tracer->tasks, task->tid);
	leave_space(task);
	free(task->sleep);
	free(task);
}

void tracer_destroy(struct tracer *tracer)
{
	if (!tracer)
		return;
	while (hmlen(tracer->tasks))
		tracer_drop(tracer->tasks[0].value);
	hmfree(tracer->tasks);
	arrfree(tracer->queue);
	arrfree(tracer->parked);
	free(tracer);
}

unsigned tracer_cpus(struct tracer *tracer)
{
	return count_cpus(tracer);
}

// Every pending stop is collected before any is handled, or busy threads would starve the others.
static bool fill_queue(struct tracer *tracer, bool blocks, struct wait_result *result)
{
	if (tracer->queue_start < arrlenu(tracer->queue))
		return true;
	CLEAR(tracer->queue);
	tracer->queue_start = 0;
	if (blocks ? !wait_for_next(tracer, result) : !wait_any(WNOHANG, result))
		return false;
	do
		arrput(tracer->queue, *result);
	while (hmlen(tracer->tasks) > 1 && wait_any(WNOHANG, result));
	return true;
}

bool tracer_has_stop(struct tracer *tracer)
{
	struct wait_result result;
	return fill_queue(tracer, false, &result);
}

static bool next_result(struct tracer *tracer, struct wait_result *out)
{
	if (!fill_queue(tracer, true, out))
		return false;
	*out = tracer->queue[tracer->queue_start++];
	return true;
}

static uint64_t event_message(pid_t tid)
{
	unsigned long message = 0;
	request(PTRACE_GETEVENTMSG, tid, 0, (uintptr_t)&message);
	return message;
}

// The kind of event does not say what the child shares; the call's arguments do. False if it is no such call.
static bool read_clone_arguments(struct task *task, struct stop *stop)
{
	const struct regs *regs = task_regs(task);
	long number = arch_syscall_in_progress(regs);
	struct clone_args arguments = { 0 };
	if (number == SYS_clone) {
		stop->clone_flags = arch_syscall_argument(regs, 0);
		stop->child_stack.end = arch_syscall_argument(regs, 1);
		return true;
	}
	if (number != SYS_clone3)
		return arch_fork_flags(number, &stop->clone_flags);
	task_read(task, arch_syscall_argument(regs, 0), &arguments, CLONE_ARGS_SIZE_VER0);
	stop->clone_flags = arguments.flags;
	stop->child_stack = (struct span){ arguments.stack, arguments.stack + arguments.stack_size };
	return true;
}

static void adopt_child(struct task *parent, pid_t tid, struct stop *stop)
{
	struct tracer *tracer = parent->tracer;
	stop->kind = STOP_CLONED;
	stop->child = tracer_add_task(tracer, tid, stop->clone_flags & CLONE_THREAD ? parent->pid : tid,
				      stop->clone_flags & CLONE_VM ? parent->space : NULL);
	parent->last_child = tid;
	for (size_t i = 0; i < arrlenu(tracer->parked);) {
		if (tracer->parked[i].tid == tid) {
			arrput(tracer->queue, tracer->parked[i]);
			arrdel(tracer->parked, i);
		} else {
			i++;
		}
	}
}

static bool is_traced(pid_t tid)
{
	siginfo_t info;
	return waitid(P_PID, (id_t)tid, &info, WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL) == 0;
}

// False for a child that has been killed and collected already.
static bool is_new_child(struct task *parent, pid_t tid)
{
	return tid > 0 && tid != parent->last_child && hmgeti(parent->tracer->tasks, tid) < 0 && is_traced(tid);
}

// A thread that is killed in the middle of a fork reports no event for it, but the child lives on.
static bool adopt_unreported_child(struct task *task, struct stop *stop)
{
	if (!read_clone_arguments(task, stop) || (stop->clone_flags & CLONE_THREAD))
		return false;
	pid_t child = (pid_t)arch_result(task_regs(task));
	if (!is_new_child(task, child))
		return false;
	adopt_child(task, child, stop);
	return true;
}

static void requeue_first(struct tracer *tracer, struct wait_result result)
{
	INSERT(tracer->queue, tracer->queue_start, result);
}

// An exec is reported under the leader's tid, whichever thread made it, and the leader may vanish without a word.
static bool decode_exec(struct tracer *tracer, struct wait_result result, struct stop *stop)
{
	pid_t former = (pid_t)event_message(result.tid);
	struct task *leader = hmget(tracer->tasks, result.tid), *task = hmget(tracer->tasks, former);
	if (!task)
		return false;
	if (leader && leader != task) {
		requeue_first(tracer, result);
		leader->gone = true;
		*stop = (struct stop){ .kind = STOP_GONE, .task = leader, .time = result.time };
		return true;
	}
	(void)hmdel(tracer->tasks, former);
	hmput(tracer->tasks, result.tid, task);
	task->tid = result.tid;
	task->inside_syscall = task->started = true;
	leave_space(task);
	join_space(task, NULL);
	stop->kind = STOP_EXEC;
	stop->former_tid = former;
	stop->task = task;
	return true;
}

static bool decode_end(struct tracer *tracer, struct wait_result result, struct stop *stop)
{
	for (size_t i = arrlenu(tracer->parked); i--;)
		if (tracer->parked[i].tid == result.tid)
			arrdel(tracer->parked, i);
	stop->kind = stop->task ? STOP_GONE : STOP_PROGRAM_ENDED;
	if (stop->task)
		stop->task->gone = true;
	if (stop->task && result.tid == tracer->root)
		requeue_first(tracer, result);
	return stop->task || result.tid == tracer->root;
}

static void decode_event(struct wait_result result, struct stop *stop)
{
	struct task *task = stop->task;
	int event = event_of(result.status);
	if (event == PTRACE_EVENT_STOP) {
		stop->kind = stop->signal != SIGTRAP ? STOP_GROUP : task->started ? STOP_INTERRUPTED : STOP_STARTED;
	} else if (event == PTRACE_EVENT_EXIT) {
		stop->kind = STOP_EXITING;
		stop->status = (int)event_message(task->tid);
		if (adopt_unreported_child(task, stop))
			requeue_first(task->tracer, result);
	} else {
		pid_t child = (pid_t)event_message(task->tid);
		stop->kind = STOP_SYSCALL;
		task->inside_syscall = true;
		task->last_child = 0;
		if (read_clone_arguments(task, stop) && is_new_child(task, child))
			adopt_child(task, child, stop);
	}
}

// False if there is nothing to report.
static bool decode(struct tracer *tracer, struct wait_result result, struct stop *stop)
{
	struct task *task = hmget(tracer->tasks, result.tid);
	int event = event_of(result.status);
	*stop = (struct stop){
		.task = task, .time = result.time, .signal = WSTOPSIG(result.status), .status = result.status
	};
	if (!WIFSTOPPED(result.status))
		return decode_end(tracer, result, stop);
	if (task && task->is_watched && !event && stop->signal == SYSCALL_STOP_SIGNAL) {
		task_pass_syscall(task);
		return false;
	}
	if (task)
		task->gone = task->regs_loaded = task->regs_changed = task->is_interrupted = false;
	if (event == PTRACE_EVENT_EXEC)
		return decode_exec(tracer, result, stop);
	if (!task && event == PTRACE_EVENT_EXIT)
		request(PTRACE_CONT, result.tid, 0, 0); // Killed before its parent's event.
	else if (!task)
		arrput(tracer->parked, result);
	else if (event)
		decode_event(result, stop);
	else
		stop->kind = stop->signal == SYSCALL_STOP_SIGNAL ? STOP_SYSCALL : STOP_SIGNAL;
	if (task)
		task->started = true;
	return task;
}

struct stop tracer_next(struct tracer *tracer)
{
	struct wait_result result;
	struct stop stop;
	do {
		if (!next_result(tracer, &result))
			return (struct stop){ .kind = errno == EINTR ? STOP_WOKEN : STOP_NOTHING_LEFT,
					      .time = result.time };
	} while (!decode(tracer, result, &stop));
	return stop;
}
