#include "rdpmc.h"

#include "arch/stub.h"
#include "context.h"
#include "wrap.h"

#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <unistd.h>

#ifdef __x86_64__
static const uint8_t rdpmc[] = { 0x0f, 0x33 };

bool rdpmc_is_next(pid_t tid)
{
	long pc = ptrace(PTRACE_PEEKUSER, tid, offsetof(struct user, regs.rip), NULL);
	long code = ptrace(PTRACE_PEEKTEXT, tid, pc, NULL);
	return !memcmp(&code, rdpmc, sizeof rdpmc);
}

// A thread may have been stopped on its way to an rdpmc, and its events closed meanwhile.
static uint64_t read_counter(pid_t tid, uint32_t selector)
{
	struct context *context = context_find(tid);
	return context ? context_read_counter(context, selector) : 0;
}

void rdpmc_emulate(pid_t tid)
{
	struct user_regs_struct regs;
	if (ptrace(PTRACE_GETREGS, tid, NULL, &regs) != 0)
		return;
	uint64_t value = read_counter(tid, (uint32_t)regs.rcx);
	regs.rax = (uint32_t)value;
	regs.rdx = value >> 32;
	regs.rip += sizeof rdpmc;
	ptrace(PTRACE_SETREGS, tid, NULL, &regs);
}

static void on_own_fault(int number, siginfo_t *info, void *context)
{
	greg_t *regs = ((ucontext_t *)context)->uc_mcontext.gregs;
	if (info->si_code != SI_KERNEL || memcmp((const void *)regs[REG_RIP], rdpmc, sizeof rdpmc) != 0) {
		signal(number, SIG_DFL);
		return;
	}
	uint64_t value = read_counter(gettid(), (uint32_t)regs[REG_RCX]);
	regs[REG_RAX] = (uint32_t)value;
	regs[REG_RDX] = (greg_t)(value >> 32);
	regs[REG_RIP] += (greg_t)sizeof rdpmc;
}
#else
bool rdpmc_is_next(pid_t tid __attribute__((unused)))
{
	return false;
}

void rdpmc_emulate(pid_t tid __attribute__((unused)))
{
}

static void on_own_fault(int number, siginfo_t *info __attribute__((unused)), void *context __attribute__((unused)))
{
	signal(number, SIG_DFL);
}
#endif

// Calibration runs the stubs in perforate itself.
WRAP(void, arch_run_empty_calls, const uint8_t *code, uint64_t blocks, struct runtime_frame *block, size_t count)
{
	struct sigaction action = { .sa_sigaction = on_own_fault, .sa_flags = SA_SIGINFO }, former;
	sigaction(SIGSEGV, &action, &former);
	__real_arch_run_empty_calls(code, blocks, block, count);
	sigaction(SIGSEGV, &former, NULL);
}

// An emulated rdpmc is always slow, so the measurement decides only where the real one is slow too.
WRAP(bool, reads_are_costly, double nanoseconds_per_counter)
{
	return machine()->has_slow_reads && __real_reads_are_costly(nanoseconds_per_counter);
}
