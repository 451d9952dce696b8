#include "trace/start.h"

#include "base/file.h"
#include "base/text.h"
#include "trace/processes.h"
#include "trace/wait.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/personality.h>

enum { EXEC_FAILED_STATUS = 127 };

static struct error *explain_refusal(pid_t pid, int errnum, bool attaching)
{
	struct error *err = attaching ? error_from_errno(errnum, "cannot attach to process %d", pid)
				      : error_from_errno(errnum, "cannot trace the program: ptrace was refused");
	long yama = 0, tracer = process_status_number(pid, "TracerPid"), owner = process_status_number(pid, "Uid");
	file_read_number("/proc/sys/kernel/yama/ptrace_scope", &yama);
	if (errnum == ESRCH || owner < 0)
		return error_hint(err, "check the process id with ps");
	if (tracer > 0)
		return error_hint(err, "process %ld is tracing it already, and there can be only one tracer", tracer);
	if (geteuid() != 0 && owner != (long)geteuid())
		return error_hint(err, "it belongs to another user; run perforate as that user, or as root");
	if (yama >= 3)
		return error_hint(err, "kernel.yama.ptrace_scope is 3, which forbids ptrace until the next boot");
	if (yama == 2 || (yama == 1 && attaching))
		return error_hint(err, "Yama forbids it; run as root, or: sudo sysctl kernel.yama.ptrace_scope=%d",
				  !attaching);
	if (process_status_number(getpid(), "Seccomp") > 0)
		return error_hint(err, "a seccomp filter may forbid it; start the container with --cap-add SYS_PTRACE");
	return error_hint(err,
			  "set-uid and undumpable programs, and kernel threads, cannot be traced without privileges");
}

enum child_step { STEP_CPUS, STEP_ADDRESSES, STEP_EXEC };

struct child_failure {
	enum child_step step;
	int errnum;
};

bool tracer_can_fix_addresses(void)
{
	unsigned present = (unsigned)personality(0xffffffff);
	return personality(present | ADDR_NO_RANDOMIZE) >= 0 && personality(present) >= 0;
}

static enum child_step prepare_and_exec(const struct launch *launch)
{
	if (launch->input >= 0)
		dup2(launch->input, STDIN_FILENO);
	if (launch->cpus && sched_setaffinity(0, sizeof *launch->cpus, launch->cpus) != 0)
		return STEP_CPUS;
	if (launch->fixed_addresses && personality((unsigned)personality(0xffffffff) | ADDR_NO_RANDOMIZE) < 0)
		return STEP_ADDRESSES;
	execvp(launch->path, launch->arguments); // Unlike execv, it gives a script without #! to the shell.
	return STEP_EXEC;
}

static __attribute__((noreturn)) void run_child(const struct launch *launch, int go, int report)
{
	char byte;
	if (read(go, &byte, 1) == 1) {
		struct child_failure failure = { .step = prepare_and_exec(launch) };
		failure.errnum = errno;
		(void)!write(report, &failure, sizeof failure);
	}
	_exit(EXEC_FAILED_STATUS);
}

static struct error *explain_child_failure(const struct launch *launch, struct child_failure failure)
{
	if (failure.step == STEP_CPUS)
		return error_hint(error_from_errno(failure.errnum, "cannot pin the program to those CPUs"),
				  "choose among those that `taskset -cp $$` lists");
	if (failure.step == STEP_ADDRESSES)
		return error_hint(error_from_errno(failure.errnum, "cannot turn address randomisation off"),
				  "Docker's default seccomp profile forbids it; leave --no-aslr out");
	struct error *err = error_from_errno(failure.errnum, "cannot run %s", launch->path);
	err->kind = failure.errnum == ENOENT ? ERROR_PROGRAM_NOT_FOUND : ERROR_PROGRAM_CANNOT_RUN;
	return error_hint(err, failure.errnum == ENOENT ? "its interpreter is missing; see its first line, or `file`"
							: "check that it runs without perforate");
}

// Leaves the exec event in the queue. False if the child ended first.
static bool wait_for_exec(struct task *task)
{
	struct tracer *tracer = task->tracer;
	for (int status; tracer_wait_for(task, &status);)
		task_resume(task, RESUME_RUN, status >> 16 ? 0 : WSTOPSIG(status));
	if (arrlen(tracer->queue) && arrlast(tracer->queue).status >> 16 == PTRACE_EVENT_EXEC)
		return true;
	request(PTRACE_DETACH, task->tid, 0, 0);
	waitpid(task->tid, NULL, __WALL);
	return false;
}

struct error *tracer_launch(const struct launch *launch, struct tracer **out)
{
	int go[2], report[2];
	if (pipe2(go, O_CLOEXEC) != 0)
		return error_from_errno(errno, "cannot start the program");
	SCOPED(descriptor_close) int go_read = go[0];
	SCOPED(descriptor_close) int go_write = go[1];
	if (pipe2(report, O_CLOEXEC | O_NONBLOCK) != 0)
		return error_from_errno(errno, "cannot start the program");
	SCOPED(descriptor_close) int report_read = report[0];
	SCOPED(descriptor_close) int report_write = report[1];
	pid_t pid = fork();
	if (pid < 0)
		return error_from_errno(errno, "cannot start the program");
	if (pid == 0) {
		close(go_write);
		run_child(launch, go_read, report_write);
	}
	SCOPED(tracer_destroy) struct tracer *tracer = NEW(struct tracer);
	// If perforate dies, a program that is full of breakpoints must not be left running.
	*tracer = (struct tracer){ .root = pid, .options = COMMON_OPTIONS | PTRACE_O_EXITKILL };
	if (request(PTRACE_SEIZE, pid, 0, tracer->options) != 0 || write(go_write, "", 1) != 1) {
		struct error *err = explain_refusal(pid, errno, false);
		kill(pid, SIGKILL);
		waitpid(pid, NULL, __WALL);
		return err;
	}
	if (!wait_for_exec(tracer_add_task(tracer, pid, pid, NULL))) {
		struct child_failure failure = { STEP_EXEC, ENOEXEC };
		(void)!read(report_read, &failure, sizeof failure);
		return explain_child_failure(launch, failure);
	}
	*out = TAKE(tracer);
	return NULL;
}

// Returns how many it seized. A thread that a seized one has just made is refused, and reported by its parent.
static size_t seize_threads(struct tracer *tracer, pid_t pid, struct space **space, int *errnum)
{
	SCOPED(free) char *path = text_format("/proc/%d/task", pid);
	DIR *folder = opendir(path);
	size_t seized = 0;
	for (const struct dirent *entry; folder && (entry = readdir(folder));) {
		pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);
		if (tid <= 0 || hmgeti(tracer->tasks, tid) >= 0)
			continue;
		if (request(PTRACE_SEIZE, tid, 0, tracer->options) != 0) {
			*errnum = errno;
			continue;
		}
		struct task *task = tracer_add_task(tracer, tid, pid, *space);
		*space = task->space;
		task_interrupt(task);
		seized++;
	}
	if (folder)
		closedir(folder);
	return seized;
}

// Such a thread cannot be seized, and would be killed by the first breakpoint that it met.
static pid_t thread_with_other_tracer(pid_t pid)
{
	SCOPED(free) char *path = text_format("/proc/%d/task", pid);
	DIR *folder = opendir(path);
	pid_t found = 0;
	for (const struct dirent *entry; folder && !found && (entry = readdir(folder));) {
		pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);
		long other = tid > 0 ? process_status_number(tid, "TracerPid") : 0;
		found = other > 0 && other != getpid() ? tid : 0;
	}
	if (folder)
		closedir(folder);
	return found;
}

struct error *tracer_find_process(pid_t id, pid_t *out)
{
	long leader = process_status_number(id, "Tgid");
	*out = (pid_t)leader;
	return leader > 0 ? NULL : explain_refusal(id, ESRCH, true);
}

struct tracer *tracer_for_attaching(void)
{
	struct tracer *tracer = NEW(struct tracer);
	tracer->options = COMMON_OPTIONS;
	return tracer;
}

struct error *tracer_attach(struct tracer *tracer, pid_t pid)
{
	struct space *space = NULL;
	int errnum = 0;
	pid_t taken = thread_with_other_tracer(pid);
	if (taken)
		return explain_refusal(taken, EPERM, true);
	while (seize_threads(tracer, pid, &space, &errnum))
		continue;
	return space ? NULL : explain_refusal(pid, errnum ? errnum : ESRCH, true);
}
