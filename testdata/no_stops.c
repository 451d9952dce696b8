// Probed calls in the places where a probe is tempted to stop its thread. A ptrace stop is a voluntary context switch,
// so a thread can count its own. Each mode prints what it saw as JSON. ROUNDS is the number of rounds.
#include "fixture.h"

#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <ucontext.h>

enum { STACK_SIZE = 256 << 10, THREADS = 8 };
static __thread volatile long sum;
static long stops;

static long rounds(void)
{
	const char *text = getenv("ROUNDS");
	return text ? atol(text) : 2000;
}

static long switches(void)
{
	struct rusage usage;
	CHECK(!getrusage(RUSAGE_THREAD, &usage));
	return usage.ru_nvcsw;
}

static void count_stops(void (*round)(void), long count)
{
	long before = switches();
	for (long i = 0; i < count; i++)
		round();
	__atomic_fetch_add(&stops, switches() - before, __ATOMIC_RELAXED);
}

static void print_stops(void)
{
	printf("{\"stops\": %ld}\n", stops);
}

// The first round binds symbols and reads files, so its switches are left out.
static void repeat(void (*round)(void))
{
	round();
	count_stops(round, rounds() - 1);
	print_stops();
}

static OPAQUE void inner(void)
{
	sum += 3;
	sum ^= 5;
}

static OPAQUE void outer(void)
{
	inner();
	inner();
	sum++;
}

static void calls(void)
{
	repeat(outer);
}

static void first_calls(void)
{
	count_stops(outer, 3);
	print_stops();
}

static void wakeups(void)
{
	for (long i = rounds(); i > 0; i--) {
		usleep(50);
		count_stops(outer, 1);
	}
	print_stops();
}

static sigjmp_buf landing;
static int saves_mask;

static OPAQUE void leaper(void)
{
	inner();
	siglongjmp(landing, 1);
}

static OPAQUE void catcher(void)
{
	if (!sigsetjmp(landing, saves_mask))
		leaper();
	inner();
	sum++;
}

static void leaps(void)
{
	repeat(catcher);
}

static void leaps_with_mask(void)
{
	saves_mask = 1;
	repeat(catcher);
}

static ucontext_t scheduler, coroutine;

static void make_coroutine(void (*body)(void))
{
	static char stack[STACK_SIZE];
	CHECK(!getcontext(&coroutine));
	coroutine.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof stack };
	coroutine.uc_link = &scheduler;
	makecontext(&coroutine, body, 0);
}

static OPAQUE void resume(void)
{
	CHECK(!swapcontext(&scheduler, &coroutine));
}

static OPAQUE void yielder(void)
{
	CHECK(!swapcontext(&coroutine, &scheduler));
}

static void keep_yielding(void)
{
	for (long i = rounds() - 1; i > 0; i--)
		yielder();
}

static void swaps(void)
{
	make_coroutine(keep_yielding);
	repeat(resume);
}

static void on_coroutine(void)
{
	make_coroutine(calls);
	resume();
}

static void call_in_handler(int number)
{
	(void)number;
	stack_t stack;
	CHECK(!sigaltstack(NULL, &stack) && stack.ss_flags & SS_ONSTACK);
	count_stops(outer, 1);
}

// The delivery of a signal stops any traced thread, so only the handler counts.
static void on_signal_stack(void)
{
	static char stack[STACK_SIZE];
	CHECK(!sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof stack }, NULL));
	CHECK(!sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = call_in_handler, .sa_flags = SA_ONSTACK }, NULL));
	for (long i = rounds(); i > 0; i--)
		raise(SIGUSR1);
	print_stops();
}

static volatile sig_atomic_t traps_handled;

static void handle_trap(int number)
{
	(void)number;
	traps_handled++;
}

// It asks the kernel, past any probe in libc.
static bool is_trap_blocked(void)
{
	unsigned long long mask = 0;
	CHECK(!syscall(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &mask, sizeof mask));
	return mask >> (SIGTRAP - 1) & 1;
}

static void mask_trap(int how)
{
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, SIGTRAP);
	sigaddset(&set, SIGUSR2);
	CHECK(!pthread_sigmask(how, &set, NULL));
}

static void toggle_mask(void)
{
	mask_trap(SIG_BLOCK);
	outer();
	CHECK(is_trap_blocked());
	mask_trap(SIG_UNBLOCK);
	outer();
	CHECK(!is_trap_blocked());
}

// With SIGTRAP blocked. A breakpoint that fires then makes the kernel unblock the signal and forget its handler.
static void check_trap_waits_for_handler(void)
{
	struct sigaction action;
	CHECK(is_trap_blocked());
	CHECK(!sigaction(SIGTRAP, NULL, &action) && action.sa_handler == handle_trap);
	raise(SIGTRAP);
	CHECK(traps_handled == 0);
	mask_trap(SIG_UNBLOCK);
	CHECK(traps_handled == 1 && !is_trap_blocked());
}

static void masks(void)
{
	signal(SIGTRAP, handle_trap);
	repeat(toggle_mask);
	mask_trap(SIG_BLOCK);
	check_trap_waits_for_handler();
}

static void masked_dlopen(void)
{
	signal(SIGTRAP, handle_trap);
	mask_trap(SIG_BLOCK);
	CHECK(!dlopen("libm.so.6", RTLD_NOW | RTLD_NOLOAD));
	void *library = dlopen("libm.so.6", RTLD_NOW);
	CHECK(library && is_trap_blocked());
	double (*cube_root)(double) = (double (*)(double))dlsym(library, "cbrt");
	CHECK(cube_root && cube_root(8) > 1);
	outer();
	CHECK(!dlclose(library));
	check_trap_waits_for_handler();
	repeat(toggle_mask);
}

static pthread_barrier_t start;

static void *call_with_others(void *unused)
{
	// All make their first calls at once. Opening a thread's counters halts the others.
	pthread_barrier_wait(&start);
	outer();
	pthread_barrier_wait(&start);
	count_stops(outer, rounds());
	// A thread that ends unmaps memory, which could make the others wait.
	pthread_barrier_wait(&start);
	return unused;
}

static void busy_threads(void)
{
	pthread_t threads[THREADS];
	pthread_barrier_init(&start, NULL, THREADS);
	for (int i = 0; i < THREADS; i++)
		CHECK(!pthread_create(&threads[i], NULL, call_with_others, NULL));
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	print_stops();
}

// Lists the descriptors and the mappings of this process and of its parent.
static void holdings(void)
{
	outer();
	char command[200];
	snprintf(command, sizeof command, "for pid in %d %d; do ls -l /proc/$pid/fd; cat /proc/$pid/maps; done",
		 getpid(), getppid());
	CHECK(!system(command));
}

MODES({ "calls", calls }, { "first-calls", first_calls }, { "wakeups", wakeups }, { "longjmp", leaps },
      { "siglongjmp", leaps_with_mask }, { "swapcontext", swaps }, { "coroutine", on_coroutine },
      { "signal-stack", on_signal_stack }, { "masks", masks }, { "masked-dlopen", masked_dlopen },
      { "busy-threads", busy_threads }, { "holdings", holdings })
