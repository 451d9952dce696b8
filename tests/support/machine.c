// Tells the tests what this machine can do. It shares no code with perforate, so a fault there cannot turn a test off.
// Usage: machine FACT. Exits with 0 for yes, with 1 and the reason on stdout for no, and with 2 if it cannot tell.
#include <errno.h>
#include <glob.h>
#include <grp.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum answer { YES, NO, UNKNOWN };

static enum answer no(const char *reason)
{
	puts(reason);
	return NO;
}

static enum answer unknown(const char *action)
{
	perror(action);
	return UNKNOWN;
}

// False too if there is no such file.
static bool has_word(const char *path, const char *word)
{
	char text[64];
	bool found = false;
	FILE *file = fopen(path, "r");
	if (!file)
		return false;
	while (!found && fscanf(file, "%63s", text) == 1)
		found = strcmp(text, word) == 0;
	fclose(file);
	return found;
}

static enum answer can_open(struct perf_event_attr event, const char *what)
{
	event.size = sizeof event;
	event.exclude_hv = 1;
	if (syscall(SYS_perf_event_open, &event, 0, -1, -1, 0) >= 0)
		return YES;
	if (errno != EACCES && errno != EPERM && errno != ENOSYS && errno != ENOENT && errno != ENODEV &&
	    errno != EOPNOTSUPP && errno != ENOSPC)
		return unknown("perf_event_open");
	printf("perf_event_open gives no %s (%s)\n", what, strerror(errno));
	return NO;
}

static enum answer counters(void)
{
	struct perf_event_attr event = { .type = PERF_TYPE_SOFTWARE,
					 .config = PERF_COUNT_SW_PAGE_FAULTS,
					 .exclude_kernel = 1 };
	return can_open(event, "software counters");
}

static enum answer unprivileged_counters(void)
{
	enum { NOBODY = 65534 };
	if (getuid() == 0 && (setgroups(0, NULL) != 0 || setgid(NOBODY) != 0 || setuid(NOBODY) != 0))
		return no("root cannot become an ordinary user");
	return counters();
}

static enum answer kernel_counters(void)
{
	struct perf_event_attr event = { .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_PAGE_FAULTS };
	return can_open(event, "counters in kernel mode");
}

static enum answer pmu(void)
{
	struct perf_event_attr event = { .type = PERF_TYPE_HARDWARE,
					 .config = PERF_COUNT_HW_INSTRUCTIONS,
					 .exclude_kernel = 1 };
	return can_open(event, "hardware counters");
}

static enum answer debug_registers(void)
{
	static long watched;
	struct perf_event_attr event = { .type = PERF_TYPE_BREAKPOINT,
					 .bp_type = HW_BREAKPOINT_W,
					 .bp_addr = (unsigned long)&watched,
					 .bp_len = sizeof watched,
					 .exclude_kernel = 1 };
	return can_open(event, "watchpoints");
}

// The kernel lists the events on Intel from Ice Lake on, and on Arm from version 8.4 on. Zen 4 brought perfmon_v2.
static enum answer topdown(void)
{
	glob_t found;
	enum answer answer = pmu();
	if (answer != YES || has_word("/sys/bus/event_source/devices/cpu/caps/pmu_name", "skylake") ||
	    has_word("/proc/cpuinfo", "perfmon_v2"))
		return answer;
	if (glob("/sys/bus/event_source/devices/*/events/{topdown-retiring,stall_slot_backend}", GLOB_BRACE, NULL,
		 &found) != 0)
		return no("the CPU has no top-down events");
	globfree(&found);
	return YES;
}

static enum answer attach(void)
{
	const char *scope = "/proc/sys/kernel/yama/ptrace_scope";
	if (access(scope, F_OK) != 0 || has_word(scope, "0") || (getuid() == 0 && !has_word(scope, "3")))
		return YES;
	return no("Yama forbids attaching");
}

// The kernel takes a clock off this list when it finds it unsteady.
static enum answer steady_clock(const char *name)
{
	if (has_word("/sys/devices/system/clocksource/clocksource0/available_clocksource", name))
		return YES;
	return no("the kernel does not trust the CPU's clock");
}

#ifdef __x86_64__
// The instruction faults unless the CPU has FSGSBASE and the kernel has turned it on, as Linux does from 5.9 on.
static enum answer stubs(void)
{
	int status;
	pid_t child = fork();
	if (child == 0) {
		signal(SIGILL, _exit);
		__asm__ volatile("rdgsbase %%rax" : : : "rax");
		_exit(0);
	}
	if (child < 0 || waitpid(child, &status, 0) != child)
		return unknown("trying rdgsbase");
	return status == 0 ? steady_clock("tsc") : no("programs cannot use FSGSBASE");
}

// It does unless /sys/devices/cpu/rdpmc is 2.
static enum answer rdpmc_faults(void)
{
	int status;
	pid_t child = fork();
	if (child == 0) {
		signal(SIGSEGV, _exit);
		__asm__ volatile("rdpmc" : : "c"(0) : "rax", "rdx");
		_exit(0);
	}
	if (child < 0 || waitpid(child, &status, 0) != child)
		return unknown("trying rdpmc");
	return WIFEXITED(status) && WEXITSTATUS(status) == SIGSEGV ? YES : no("rdpmc does not fault");
}

static enum answer avx512(void)
{
	return __builtin_cpu_supports("avx512vl") ? YES : no("the CPU has no AVX-512");
}
#else
static enum answer stubs(void)
{
	return steady_clock("arch_sys_counter");
}

static enum answer rdpmc_faults(void)
{
	return no("the CPU is not x86-64");
}

static enum answer avx512(void)
{
	return no("the CPU is not x86-64");
}
#endif

static const struct fact {
	const char *name;
	enum answer (*ask)(void);
} facts[] = {
	{ "attach", attach },
	{ "avx512", avx512 },
	{ "counters", counters },
	{ "debug-registers", debug_registers },
	{ "kernel-counters", kernel_counters },
	{ "pmu", pmu },
	{ "rdpmc-faults", rdpmc_faults },
	{ "stubs", stubs },
	{ "topdown", topdown },
	{ "unprivileged-counters", unprivileged_counters },
};

int main(int argc, char **argv)
{
	size_t count = sizeof facts / sizeof *facts;
	for (size_t i = 0; argc == 2 && i < count; i++)
		if (strcmp(argv[1], facts[i].name) == 0)
			return (int)facts[i].ask();
	fputs("usage: machine FACT, which is one of:", stderr);
	for (size_t i = 0; i < count; i++)
		fprintf(stderr, " %s", facts[i].name);
	fputs("\n", stderr);
	return UNKNOWN;
}
