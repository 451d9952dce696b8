#include "front.h"

#include "base/containers.h"
#include "base/file.h"
#include "base/memory.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static pid_t front;	  // 0 until there is one.
static bool had_terminal; // stderr is the front's controlling terminal.

enum stat_field { STAT_PARENT = 4, STAT_GROUP = 5, STAT_FOREGROUND_GROUP = 8 };

// 0 if it cannot be read.
static long stat_number(pid_t pid, enum stat_field field)
{
	SCOPED(free) char *text = file_read_setting("/proc/%d/stat", pid);
	const char *at = text ? strrchr(text, ')') : NULL;
	for (unsigned passed = 2; at && passed < field; passed++)
		at = strchr(at + 1, ' ');
	return at ? strtol(at, NULL, 10) : 0;
}

// After `server & exec perforate -p $!`, Yama lets this process trace the server, but not this process's child.
static bool only_we_may_trace(pid_t target)
{
	long yama = 0;
	file_read_number("/proc/sys/kernel/yama/ptrace_scope", &yama);
	while (yama == 1 && geteuid() != 0 && target > 1 && target != getpid())
		target = (pid_t)stat_number(target, STAT_PARENT);
	return target == getpid();
}

static __attribute__((noreturn)) void end_as(int status)
{
	if (WIFEXITED(status))
		_exit(WEXITSTATUS(status));
	sigset_t fatal;
	sigemptyset(&fatal);
	sigaddset(&fatal, WTERMSIG(status));
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 }); // It would replace the child's.
	signal(WTERMSIG(status), SIG_DFL);
	sigprocmask(SIG_UNBLOCK, &fatal, NULL);
	raise(WTERMSIG(status));
	_exit(128 + WTERMSIG(status));
}

static __attribute__((noreturn)) void relay(pid_t tracer, const sigset_t *signals)
{
	for (int status;;) {
		int received = sigwaitinfo(signals, NULL);
		if (received > 0 && received != SIGCHLD)
			kill(tracer, received);
		if (waitpid(tracer, &status, WNOHANG) == tracer)
			end_as(status);
	}
}

struct error *front_fork_tracer(const pid_t *targets)
{
	static const int relayed[] = { SIGINT,	SIGTERM, SIGHUP,  SIGQUIT, SIGUSR1, SIGUSR2,
				       SIGTSTP, SIGTTIN, SIGTTOU, SIGALRM, SIGCHLD };
	sigset_t signals, former;
	FOR_EACH(target, targets)
		if (only_we_may_trace(*target))
			return NULL;
	if (front)
		return NULL;
	had_terminal = tcgetpgrp(STDERR_FILENO) > 0;
	sigemptyset(&signals);
	for (size_t i = 0; i < COUNT_OF(relayed); i++)
		sigaddset(&signals, relayed[i]);
	signal(SIGCHLD, SIG_DFL); // If it were ignored, the child's status would be lost.
	sigprocmask(SIG_BLOCK, &signals, &former);
	pid_t parent = getpid(), child = fork();
	int errnum = errno;
	if (child > 0)
		relay(child, &signals);
	sigdelset(&former, SIGINT);
	sigprocmask(SIG_SETMASK, &former, NULL);
	if (child < 0)
		return error_hint(error_from_errno(errnum, "cannot start the process that traces"),
				  "raise the limit of ulimit -u, or of the container");
	front = parent;
	setsid();
	prctl(PR_SET_NAME, "ptrace-worker"); // So that `killall -9 perforate` reaches only the front.
	prctl(PR_SET_PDEATHSIG, SIGINT);
	if (getppid() != front)
		raise(SIGINT);
	return NULL;
}

// The terminal answers only to processes of its own session.
bool front_is_in_foreground(void)
{
	if (!front)
		return tcgetpgrp(STDERR_FILENO) == getpgrp();
	long group = had_terminal ? stat_number(front, STAT_GROUP) : 0;
	return group && group == stat_number(front, STAT_FOREGROUND_GROUP);
}
