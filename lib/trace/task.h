// One traced thread. Any request may find the thread killed; its end is then still to be reported.
#pragma once

#include "trace/memory.h"

#include <signal.h>
#include <sys/types.h>

// Of a stopped task. Zeroes if it has been killed.
const struct regs *task_regs(struct task *task);
// Changes take effect when it resumes.
struct regs *task_change_regs(struct task *task);

// False once it has been killed.
bool task_is_stopped(const struct task *task);

// Signal sets are the kernel's: bit N-1 stands for signal N.
static inline uint64_t signal_bit(int signal)
{
	return UINT64_C(1) << (signal - 1);
}
uint64_t task_signal_mask(const struct task *task);
void task_set_signal_mask(const struct task *task, uint64_t mask);
bool task_signal_info(const struct task *task, siginfo_t *out);
void task_set_signal_info(const struct task *task, const siginfo_t *info);
// Whether a breakpoint's SIGTRAP is queued for it.
bool task_has_trap_pending(const struct task *task);

struct dispositions {
	uint64_t caught, ignored;
};
struct dispositions task_dispositions(const struct task *task);

enum resume {
	RESUME_RUN,
	RESUME_STEP,
	RESUME_TO_SYSCALL, // Stops at the next entry to a system call, or exit from one.
	RESUME_LISTEN,	   // Stays in its group-stop until SIGCONT.
};
// `signal` is delivered, unless it is 0.
void task_resume(struct task *task, enum resume how, int signal);
void task_interrupt(struct task *task);
// The same at the stop that ends a system call. The call is still known at the next stop.
void task_interrupt_after_syscall(struct task *task);
// For tasks that will be interrupted while they run: where the kernel forgets system calls, each is noted as it begins.
void task_expect_interrupts(struct task *task);
// Interrupts it, and returns once it can run no more code. Its stop is reported as usual.
void task_halt(struct task *task);
// Halts it only if it is on a CPU, and tells where it is. `pc` may be NULL. False if that cannot be found out.
bool task_halt_if_running(struct task *task, uint64_t *pc);
// Returns once a task that was resumed has stopped again. Its stop is reported as usual.
void task_await_stop(struct task *task);
// After task_syscall has cost it a signal's stop: brings it to such a stop again.
void task_receive_again(struct task *task, const siginfo_t *info);

// Whether its seccomp filters would let task_syscall by, as they do for a privileged tracer.
bool task_can_suspend_seccomp(const struct task *task);
// Whether it has an x86 shadow stack, or is about to get one.
bool task_may_have_shadow_stack(const struct task *task);
// `kind` is a name in /proc/PID/ns.
bool task_shares_namespace(const struct task *task, const char *kind);
// Makes a stopped task run a system call, at an instruction for that in its memory, and leaves it as it was. Not at a
// stop whose signal is to be delivered. *result is a negated errno on failure. False if the task was killed.
bool task_syscall(struct task *task, uint64_t instruction, long number, const uint64_t arguments[6], int64_t *result);

// For the tracer.
void task_flush_regs(struct task *task);
// At a stop of a task that `is_watched`.
void task_pass_syscall(struct task *task);
