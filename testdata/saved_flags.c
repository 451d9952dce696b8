// Calls `read_flags` under a fast timer, and fails if it ever sees the trap flag. Prints the calls. For x86-64.
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/time.h>

enum { TRAP_FLAG = 0x100, SIGNALS = 200 };

// A jump at its start covers the pushf.
uint64_t read_flags(void);
__asm__(".text\n.globl read_flags\n.type read_flags, @function\n"
	"read_flags: push %rbp; mov %rsp, %rbp; pushf; pop %rax; add $0, %rax; add $0, %rax; pop %rbp; ret\n"
	".size read_flags, . - read_flags");

static volatile sig_atomic_t signals;

static void on_alarm(int signal)
{
	(void)signal;
	signals++;
}

int main(void)
{
	long calls = 0;
	signal(SIGALRM, on_alarm);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 2000 }, { 0, 2000 } }, NULL);
	for (; signals < SIGNALS; calls++)
		if (read_flags() & TRAP_FLAG)
			return 1;
	printf("%ld\n", calls);
	return 0;
}
