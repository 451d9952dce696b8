#include "probe/timeouts.h"

#include "base/clock.h"
#include "base/file.h"

#include <errno.h>
#include <math.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

// Older headers lack it. New calls have one number on all architectures.
enum { NUMBER_OF_EPOLL_PWAIT2 = 441 };

enum timeout_form { IN_MILLISECONDS, IN_TIMESPEC, IN_RING_ARGUMENT, OF_RECEIVING, OF_SENDING };

static const struct timed_call {
	long number;
	enum timeout_form form;
	unsigned argument;
	int result; // When the time is up.
} timed_calls[] = {
#ifdef SYS_epoll_wait
	{ SYS_epoll_wait, IN_MILLISECONDS, 3, 0 },
#endif
	{ SYS_epoll_pwait, IN_MILLISECONDS, 3, 0 },
	{ NUMBER_OF_EPOLL_PWAIT2, IN_TIMESPEC, 3, 0 },
	{ SYS_rt_sigtimedwait, IN_TIMESPEC, 2, -EAGAIN },
	{ SYS_semtimedop, IN_TIMESPEC, 3, -EAGAIN },
	{ SYS_io_getevents, IN_TIMESPEC, 4, 0 },
	{ SYS_io_pgetevents, IN_TIMESPEC, 4, 0 },
	{ SYS_io_uring_enter, IN_RING_ARGUMENT, 4, -ETIME },
	{ SYS_read, OF_RECEIVING, 0, -EAGAIN },
	{ SYS_readv, OF_RECEIVING, 0, -EAGAIN },
	{ SYS_recvfrom, OF_RECEIVING, 0, -EAGAIN },
	{ SYS_recvmsg, OF_RECEIVING, 0, -EAGAIN },
	{ SYS_recvmmsg, OF_RECEIVING, 0, -EAGAIN },
	{ SYS_accept, OF_RECEIVING, 0, -EAGAIN },
	{ SYS_accept4, OF_RECEIVING, 0, -EAGAIN },
	{ SYS_write, OF_SENDING, 0, -EAGAIN },
	{ SYS_writev, OF_SENDING, 0, -EAGAIN },
	{ SYS_sendto, OF_SENDING, 0, -EAGAIN },
	{ SYS_sendmsg, OF_SENDING, 0, -EAGAIN },
	{ SYS_sendmmsg, OF_SENDING, 0, -EAGAIN },
	{ SYS_sendfile, OF_SENDING, 0, -EAGAIN },
};

// These give seconds, or 0 for no timeout.

static double timespec_at(struct task *task, uint64_t address)
{
	struct timespec time;
	return address && task_read(task, address, &time, sizeof time)
		       ? (double)time.tv_sec + (double)time.tv_nsec / 1e9
		       : 0;
}

// `address` is that of a struct io_uring_getevents_arg, if the flags say so.
static double ring_timeout(struct task *task, uint64_t flags, uint64_t address)
{
	enum { HAS_ARGUMENT = 8, IS_ABSOLUTE = 32, IS_REGISTERED = 64, TIMESPEC_AT = 16 };
	uint64_t timespec = 0;
	if ((flags & (HAS_ARGUMENT | IS_ABSOLUTE | IS_REGISTERED)) == HAS_ARGUMENT)
		task_read(task, address + TIMESPEC_AT, &timespec, sizeof timespec);
	return timespec_at(task, timespec);
}

static double socket_timeout(const struct task *task, int fd, int option)
{
	struct timeval time = { 0 };
	SCOPED(descriptor_close) int process = (int)syscall(SYS_pidfd_open, task->pid, 0);
	SCOPED(descriptor_close) int copy = (int)syscall(SYS_pidfd_getfd, process, fd, 0);
	if (copy >= 0)
		getsockopt(copy, SOL_SOCKET, option, &time, &(socklen_t){ sizeof time });
	return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

static double timeout_of(struct task *task, const struct regs *regs, const struct timed_call *call, bool has_failed)
{
	uint64_t argument = arch_syscall_argument(regs, call->argument);
	switch (call->form) {
	case IN_MILLISECONDS:
		return GREATER((int)argument, 0) / 1e3;
	case IN_TIMESPEC:
		return timespec_at(task, argument);
	case IN_RING_ARGUMENT:
		return ring_timeout(task, arch_syscall_argument(regs, 3), argument);
	default: // The kernel itself restarts a call on a socket that has no timeout.
		return has_failed ? socket_timeout(task, (int)argument,
						   call->form == OF_RECEIVING ? SO_RCVTIMEO : SO_SNDTIMEO)
				  : 0;
	}
}

// When the call began is not known, so the deadline counts from now.
static void begin_watch(struct thread *thread, const struct regs *regs, bool has_failed)
{
	const double longest = 1e9;
	long number = arch_syscall_in_progress(regs);
	for (const struct timed_call *call = timed_calls; call < timed_calls + COUNT_OF(timed_calls); call++) {
		double seconds = call->number == number ? timeout_of(thread->task, regs, call, has_failed) : 0;
		if (seconds <= 0 || seconds > longest)
			continue;
		thread->timeout = (struct timeout){ .deadline = clock_now() + (uint64_t)(seconds * 1e9),
						    .length = seconds * 1e9,
						    .result = call->result };
		thread->space->tracee->wants_ticks = true;
	}
}

// The time that it had waited before its first restart was extra.
static void note_timed_out(struct thread *thread)
{
	struct tracee *tracee = thread->space->tracee;
	if (tracee->whole_run ? !tracee->was_attached : account_open_since(thread->account) != UINT64_MAX)
		tracee->shortest_late_wait = fmin(tracee->shortest_late_wait, thread->timeout.length);
}

static void forget(struct thread *thread)
{
	thread->timeout = (struct timeout){ 0 };
}

static bool is_wound_back(struct thread *thread)
{
	return thread->timeout.restart_pc && thread->timeout.restart_pc == arch_pc(task_regs(thread->task));
}

void timeout_restart_syscall(struct thread *thread)
{
	if (is_wound_back(thread))
		return;
	struct regs *regs = task_change_regs(thread->task), broken = *regs;
	bool has_failed = arch_restart_interrupted_syscall(regs);
	if (!has_failed && !arch_syscall_may_restart(regs)) {
		forget(thread);
	} else if (!thread->timeout.deadline) {
		begin_watch(thread, &broken, has_failed);
	} else if (clock_now() >= thread->timeout.deadline) {
		*regs = broken;
		arch_set_result(regs, (uint64_t)(int64_t)thread->timeout.result);
		note_timed_out(thread);
		forget(thread);
	}
	if (thread->timeout.deadline && arch_pc(regs) != arch_pc(&broken))
		thread->timeout.restart_pc = arch_pc(regs);
}

void timeout_note_stop(struct thread *thread, enum stop_kind kind)
{
	struct timeout *timeout = &thread->timeout;
	if (!timeout->deadline || kind != STOP_SYSCALL)
		return;
	timeout->restart_pc = 0;
	timeout->is_inside = !timeout->is_inside;
	if (timeout->is_inside)
		return;
	// This stop has used up any interrupt, and a call can be restarted only from the stop of one, or of a signal.
	const struct regs *regs = task_regs(thread->task);
	if ((int64_t)arch_result(regs) == timeout->result)
		note_timed_out(thread);
	if ((int64_t)arch_result(regs) == -EINTR || arch_syscall_may_restart(regs))
		task_interrupt_after_syscall(thread->task);
	else
		forget(thread);
}

void timeout_end_by_signal(struct thread *thread)
{
	if (is_wound_back(thread)) {
		struct regs *regs = task_change_regs(thread->task);
		arch_set_pc(regs, arch_pc(regs) + arch.syscall_size);
		arch_set_result(regs, (uint64_t)-EINTR);
	}
	forget(thread);
}

void timeout_tick(struct thread *thread, uint64_t now)
{
	if (thread->timeout.is_inside && now >= thread->timeout.deadline)
		task_interrupt(thread->task);
}
