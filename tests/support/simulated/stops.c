// Stands between perforate and ptrace. It tells the simulation when threads stop and go, and keeps from perforate the
// stops that rdpmc causes. They still add to the thread's time and context switches.
#include "base/containers.h"
#include "context.h"
#include "rdpmc.h"
#include "wrap.h"

#include <errno.h>
#include <stdarg.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

static struct traced {
	pid_t key;
	long resumed_by; // The request.
	uint64_t reads;
	bool is_interrupted;
	bool may_have_faulted; // Another stop can overtake the signal.
} * traced;		       // map

static struct traced *traced_thread(pid_t tid)
{
	if (hmgeti(traced, tid) < 0)
		hmputs(traced, (struct traced){ .key = tid });
	return hmgetp(traced, tid);
}

static void note_request(long request, pid_t tid)
{
	if (request == PTRACE_INTERRUPT)
		traced_thread(tid)->is_interrupted = true;
	if (request == PTRACE_CONT || request == PTRACE_SYSCALL || request == PTRACE_SINGLESTEP ||
	    request == PTRACE_DETACH) {
		traced_thread(tid)->resumed_by = request;
		context_note_stop(tid, false);
	}
}

// Like the C library's, it takes six arguments whatever was passed.
long __wrap_syscall(long number, ...) __attribute__((no_sanitize("address")));

// Like the C library's, it takes six arguments however many were passed.
WRAP(__attribute__((no_sanitize_address)) long, syscall, long number, ...)
{
	long arguments[6];
	va_list list;
	va_start(list, number);
	for (size_t i = 0; i < COUNT_OF(arguments); i++)
		arguments[i] = va_arg(list, long);
	va_end(list);
	if (number == SYS_ptrace)
		note_request(arguments[0], (pid_t)arguments[1]);
	return __real_syscall(number, arguments[0], arguments[1], arguments[2], arguments[3], arguments[4],
			      arguments[5]);
}

// False if the stop is for perforate to see.
static bool pass_rdpmc(struct traced *thread, int status)
{
	siginfo_t info;
	bool is_next = machine()->user_access && rdpmc_is_next(thread->key);
	thread->may_have_faulted |= is_next;
	if (!thread->may_have_faulted || status >> 8 != SIGSEGV ||
	    ptrace(PTRACE_GETSIGINFO, thread->key, NULL, &info) != 0 || info.si_code != SI_KERNEL)
		return false;
	thread->may_have_faulted = false;
	if (is_next && machine()->refused_reads && ++thread->reads % machine()->refused_reads == 0)
		return false;
	if (is_next)
		rdpmc_emulate(thread->key);
	if (thread->is_interrupted) // Any stop uses up an interrupt.
		ptrace(PTRACE_INTERRUPT, thread->key, NULL, NULL);
	ptrace((enum __ptrace_request)thread->resumed_by, thread->key, NULL, NULL);
	return true;
}

WRAP(pid_t, waitpid, pid_t which, int *status, int options)
{
	int seen = 0;
	pid_t tid = __real_waitpid(which, &seen, options);
	if (tid <= 0)
		return tid;
	// A signal that came during the emulation would have ended the wait.
	if (WIFSTOPPED(seen) && pass_rdpmc(traced_thread(tid), seen)) {
		errno = EINTR;
		return options & WNOHANG ? 0 : -1;
	}
	traced_thread(tid)->is_interrupted = false;
	context_note_stop(tid, true);
	if (status)
		*status = seen;
	return tid;
}
