#include "trace/task.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "trace/dispatch.h"
#include "trace/wait.h"

#include <elf.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

const struct regs *task_regs(struct task *task)
{
	struct iovec buffer = { &task->regs, arch_regs_size };
	if (task->regs_loaded)
		return &task->regs;
	if (request(PTRACE_GETREGSET, task->tid, NT_PRSTATUS, (uintptr_t)&buffer) == 0)
		arch_complete_regs(task->tid, task->sleep, &task->regs);
	else
		task->regs = (struct regs){ 0 };
	task->regs_loaded = true;
	return &task->regs;
}

struct regs *task_change_regs(struct task *task)
{
	task_regs(task);
	if (!task->regs_changed)
		task->regs_as_read = task->regs;
	task->regs_changed = true;
	return &task->regs;
}

void task_flush_regs(struct task *task)
{
	struct iovec buffer = { &task->regs, arch_regs_size };
	arch_set_pc(&task->regs_as_read, arch_pc(&task->regs));
	if (task->regs_changed && arch.user_pc_offset >= 0 && !memcmp(&task->regs, &task->regs_as_read, arch_regs_size))
		request(PTRACE_POKEUSER, task->tid, (uint64_t)arch.user_pc_offset, arch_pc(&task->regs));
	else if (task->regs_changed)
		request(PTRACE_SETREGSET, task->tid, NT_PRSTATUS, (uintptr_t)&buffer);
	task->regs_changed = task->regs_loaded = false;
}

bool task_is_stopped(const struct task *task)
{
	siginfo_t info;
	return !task->gone && task_signal_info(task, &info) && info.si_code >> 8 != PTRACE_EVENT_EXIT;
}

uint64_t task_signal_mask(const struct task *task)
{
	uint64_t mask = 0;
	request(PTRACE_GETSIGMASK, task->tid, sizeof mask, (uintptr_t)&mask);
	return mask;
}

void task_set_signal_mask(const struct task *task, uint64_t mask)
{
	request(PTRACE_SETSIGMASK, task->tid, sizeof mask, (uintptr_t)&mask);
}

bool task_signal_info(const struct task *task, siginfo_t *out)
{
	*out = (siginfo_t){ 0 };
	return request(PTRACE_GETSIGINFO, task->tid, 0, (uintptr_t)out) == 0;
}

void task_set_signal_info(const struct task *task, const siginfo_t *info)
{
	request(PTRACE_SETSIGINFO, task->tid, 0, (uintptr_t)info);
}

bool task_has_trap_pending(const struct task *task)
{
	siginfo_t info = { 0 };
	if (task_signal_mask(task) & signal_bit(SIGTRAP))
		return false; // A breakpoint would have unblocked it.
	for (struct __ptrace_peeksiginfo_args next = { .nr = 1 };
	     request(PTRACE_PEEKSIGINFO, task->tid, (uintptr_t)&next, (uintptr_t)&info) == 1; next.off++)
		if (info.si_signo == SIGTRAP)
			return true;
	return false;
}

static uint64_t hex_field(const char *status, const char *name)
{
	SCOPED(free) char *text = status ? file_field(status, name) : NULL;
	return text ? strtoull(text, NULL, 16) : 0;
}

struct dispositions task_dispositions(const struct task *task)
{
	SCOPED(free) char *status = file_read_setting("/proc/%d/status", task->tid);
	return (struct dispositions){ hex_field(status, "SigCgt"), hex_field(status, "SigIgn") };
}

void task_resume(struct task *task, enum resume how, int signal)
{
	static const int requests[] = { [RESUME_RUN] = PTRACE_CONT,
					[RESUME_STEP] = PTRACE_SINGLESTEP,
					[RESUME_TO_SYSCALL] = PTRACE_SYSCALL,
					[RESUME_LISTEN] = PTRACE_LISTEN };
	task_flush_regs(task);
	task_flush_writes(task);
	task->inside_syscall = false;
	if (!task->keeps_sleep)
		free(TAKE(task->sleep));
	task->keeps_sleep = false;
	task->is_watched = how == RESUME_RUN && task->tracer->watches_syscalls;
	how = task->is_watched ? RESUME_TO_SYSCALL : how;
	if (!task->gone)
		request(requests[how], task->tid, 0, (uint64_t)signal);
}

void task_interrupt(struct task *task)
{
	if (arch.forgets_syscall && !task->sleep && !task->regs_loaded)
		task->sleep = file_read_setting("/proc/%d/syscall", task->tid);
	task->is_interrupted = true;
	request(PTRACE_INTERRUPT, task->tid, 0, 0);
}

void task_interrupt_after_syscall(struct task *task)
{
	if (arch.forgets_syscall) {
		free(task->sleep);
		task->sleep = file_read_setting("/proc/%d/syscall", task->tid);
		task->keeps_sleep = true;
	}
	task_interrupt(task);
}

void task_expect_interrupts(struct task *task)
{
	task->tracer->watches_syscalls = arch.forgets_syscall;
}

// Any stop uses up an interrupt.
void task_pass_syscall(struct task *task)
{
	struct __ptrace_syscall_info info = { 0 };
	request(PTRACE_GET_SYSCALL_INFO, task->tid, sizeof info, (uintptr_t)&info);
	if (info.op == PTRACE_SYSCALL_INFO_ENTRY) {
		free(task->sleep);
		task->sleep = file_read_setting("/proc/%d/syscall", task->tid);
	}
	if (task->is_interrupted)
		request(PTRACE_INTERRUPT, task->tid, 0, 0);
	request(PTRACE_SYSCALL, task->tid, 0, 0);
}

void task_halt(struct task *task)
{
	task_interrupt(task);
	for (;; sched_yield()) {
		SCOPED(free) char *status = file_read_setting("/proc/%d/stat", task->tid);
		const char *name_end = status ? strrchr(status, ')') : NULL;
		if (!name_end || !text_starts(name_end, ") R"))
			return;
	}
}

bool task_halt_if_running(struct task *task, uint64_t *pc)
{
	for (int attempt = 0; attempt < 3; attempt++) {
		SCOPED(free) char *state = file_read_setting("/proc/%d/syscall", task->tid);
		const char *last = state ? strrchr(state, ' ') : NULL;
		if (last && pc)
			*pc = strtoull(last, NULL, 16);
		if (last)
			return true;
		task_halt(task);
	}
	return false;
}

void task_await_stop(struct task *task)
{
	struct wait_result result = { .tid = task->tid };
	if (!tracer_wait_for(task, &result.status))
		return;
	result.time = clock_now();
	arrput(task->tracer->queue, result);
}

void task_receive_again(struct task *task, const siginfo_t *info)
{
	uint64_t mask = task_signal_mask(task);
	int status = 0;
	task_set_signal_mask(task, ~signal_bit(info->si_signo));
	syscall(SYS_tgkill, task->pid, task->tid, info->si_signo);
	// Only SIGSTOP can come between, and is passed on.
	do
		task_resume(task, RESUME_RUN, status >> 16 ? 0 : WSTOPSIG(status));
	while (tracer_wait_for(task, &status) && (status >> 16 || WSTOPSIG(status) != info->si_signo));
	task_set_signal_mask(task, mask);
	task_set_signal_info(task, info);
}

// What got in the way of an injected call, and must happen again after it.
struct postponed {
	bool stop_signal, group_stop;
};

static bool run_to_syscall_stop(struct task *task, struct postponed *postponed)
{
	for (int status;;) {
		task_resume(task, RESUME_TO_SYSCALL, 0);
		if (!tracer_wait_for_injected(task, &status))
			return false;
		if (WSTOPSIG(status) == SYSCALL_STOP_SIGNAL)
			return true;
		if (status >> 16 == PTRACE_EVENT_STOP)
			postponed->group_stop = true;
		else if (WSTOPSIG(status) == SIGSTOP)
			postponed->stop_signal = true;
		else
			return false; // A fault: the instruction is not what it was taken for.
	}
}

bool task_syscall(struct task *task, uint64_t instruction, long number, const uint64_t arguments[6], int64_t *result)
{
	struct postponed postponed = { 0 };
	if (task->gone || (task->inside_syscall && !run_to_syscall_stop(task, &postponed)))
		return false;
	struct regs saved = *task_regs(task);
	uint64_t mask = task_signal_mask(task);
	task_set_signal_mask(task, UINT64_MAX);
	// Only a privileged tracer may; for others the call has to pass the program's filter.
	bool unfiltered =
		request(PTRACE_SETOPTIONS, task->tid, 0, task->tracer->options | PTRACE_O_SUSPEND_SECCOMP) == 0;
	struct dispatch dispatch = dispatch_suspend(task);
	arch_prepare_syscall(task_change_regs(task), instruction, number, arguments);
	bool entered = run_to_syscall_stop(task, &postponed), ran = entered && run_to_syscall_stop(task, &postponed);
	if (task->gone)
		return false;
	*result = (int64_t)arch_result(task_regs(task));
	*task_change_regs(task) = saved;
	task_set_signal_mask(task, mask);
	dispatch_restore(task, dispatch);
	if (unfiltered)
		request(PTRACE_SETOPTIONS, task->tid, 0, task->tracer->options);
	if (postponed.stop_signal)
		kill(task->pid, SIGSTOP);
	// The kernel restarts an interrupted system call only on its way through signal handling.
	if (postponed.group_stop || arch_syscall_may_restart(&saved))
		task_interrupt(task);
	return ran;
}

bool task_can_suspend_seccomp(const struct task *task)
{
	return request(PTRACE_SETOPTIONS, task->tid, 0, task->tracer->options | PTRACE_O_SUSPEND_SECCOMP) == 0 &&
	       request(PTRACE_SETOPTIONS, task->tid, 0, task->tracer->options) == 0;
}

// glibc turns it on only after the libraries have been loaded and probed, and only if this variable asks for it.
bool task_may_have_shadow_stack(const struct task *task)
{
	SCOPED(free) char *status = file_read_setting("/proc/%d/status", task->tid);
	SCOPED(free) char *features = status ? file_field(status, "x86_Thread_features") : NULL;
	SCOPED(free) char *path = text_format("/proc/%d/environ", task->tid);
	SCOPED(free) char *variables = NULL;
	size_t size = 0;
	if (features && strstr(features, "shstk"))
		return true;
	if (arch.has_link_register || failed(file_read(path, &variables, &size)))
		return false;
	for (const char *each = variables; each < variables + size; each += strlen(each) + 1)
		if (text_starts(each, "GLIBC_TUNABLES=") && strstr(each, "SHSTK") && !strstr(each, "-SHSTK"))
			return true;
	return false;
}

bool task_shares_namespace(const struct task *task, const char *kind)
{
	SCOPED(free) char *path = text_format("/proc/%d/ns/%s", task->tid, kind);
	SCOPED(free) char *own_path = text_format("/proc/self/ns/%s", kind);
	struct stat theirs, ours;
	return stat(path, &theirs) == 0 && stat(own_path, &ours) == 0 && theirs.st_ino == ours.st_ino;
}
