// Calls that differ by their arguments, their callers and what they wait for.
#include "fixture.h"

#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>

enum { MILLISECOND = 1000 * 1000 };

static long read_clock(clockid_t clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return now.tv_sec * 1000 * MILLISECOND + now.tv_nsec;
}

static void sleep_for(long time)
{
	nanosleep(&(struct timespec){ .tv_nsec = time }, NULL);
}

OPAQUE long work(long pages)
{
	touch(pages);
	return pages % 2;
}

OPAQUE void serve(void)
{
	for (int i = 0; i < 10; i++)
		work(4);
	work(1);
	NO_TAIL_CALL();
}

OPAQUE void idle(void)
{
	for (int i = 0; i < 100; i++)
		work(0);
	NO_TAIL_CALL();
}

static void *serve_and_idle(void *unused)
{
	warm_up();
	serve();
	idle();
	return unused;
}

// Four times over: 10 calls of 4 pages and one of 1 from serve, and 100 of none from idle.
static void groups(void)
{
	pthread_t threads[2];
	for (int i = 0; i < 2; i++)
		CHECK(pthread_create(&threads[i], NULL, serve_and_idle, NULL) == 0);
	for (int i = 0; i < 2; i++)
		CHECK(pthread_join(threads[i], NULL) == 0);
	serve_and_idle(NULL);
	if (fork() == 0) {
		// Its first write to each page of data is a fault.
		touch(1);
		serve_and_idle(NULL);
		_exit(0);
	}
	CHECK(wait(NULL) > 0);
}

OPAQUE void descend(long depth)
{
	touch(1);
	if (depth)
		descend(depth - 1);
	work(2);
	NO_TAIL_CALL();
}

static void recursion(void)
{
	descend(2);
	descend(4);
	descend(4);
	NO_TAIL_CALL();
}

OPAQUE long echo(long key)
{
	return key;
}

static void *echo_keys(void *count)
{
	for (int round = 0; round < 2; round++)
		for (long key = 0; key < (long)count; key++)
			echo(key);
	return NULL;
}

// Two threads each pass every key twice.
static void keys(void)
{
	void *count = (void *)strtol(getenv("KEYS"), NULL, 10); // NOLINT(clang-analyzer-core.NonNullParamChecker)
	pthread_t thread;
	CHECK(pthread_create(&thread, NULL, echo_keys, count) == 0);
	echo_keys(count);
	CHECK(pthread_join(thread, NULL) == 0);
}

OPAQUE void lex(void)
{
	NO_TAIL_CALL();
}

OPAQUE void parse(long wait)
{
	for (int i = 0; i < 3; i++)
		lex();
	if (wait)
		sleep_for(wait);
	NO_TAIL_CALL();
}

OPAQUE long handle(long id, long parts, long wait)
{
	for (long i = 0; i < parts; i++)
		parse(i ? 0 : wait);
	NO_TAIL_CALL();
	return -id;
}

INLINE void dispatch(long id)
{
	handle(id, id == 30 ? 40 : 2, id == 30 ? 300 * MILLISECOND : id == 70 ? 200 * MILLISECOND : 0); // dispatches
	NO_TAIL_CALL();
}

OPAQUE void event_loop(void)
{
	// A frame of a size that only its frame pointer tells.
	volatile char buffer[getpid() % 64 + 1];
	for (long id = 1; id <= 100; id++) {
		buffer[0] = 0;
		dispatch(id); // loops
	}
	(void)buffer;
}

static void requests(void)
{
	event_loop();
	NO_TAIL_CALL();
}

static jmp_buf rescue;

OPAQUE long give_up(int how)
{
	parse(0);
	if (how)
		exit(0);
	longjmp(rescue, 1);
}

OPAQUE void middle(int how)
{
	give_up(how);
	NO_TAIL_CALL();
}

static OPAQUE void endings(void)
{
	if (!setjmp(rescue))
		middle(0);
	middle(1);
	NO_TAIL_CALL();
}

static ucontext_t scheduler, tasks[2];

OPAQUE void step(int task)
{
	for (int i = 0; i <= task; i++) {
		lex();
		swapcontext(&tasks[task], &scheduler);
	}
	touch(1);
}

OPAQUE void run_task(int task)
{
	step(task);
	NO_TAIL_CALL();
}

// The calls of step overlap. That of task N has N + 1 of lex inside it.
static void coroutines(void)
{
	static char stacks[2][1 << 16];
	for (int task = 0; task < 2; task++) {
		getcontext(&tasks[task]);
		tasks[task].uc_stack = (stack_t){ .ss_sp = stacks[task], .ss_size = sizeof stacks[task] };
		tasks[task].uc_link = &scheduler;
		makecontext(&tasks[task], (void (*)(void))run_task, 1, task);
	}
	for (int turn = 0; turn < 5; turn++)
		swapcontext(&scheduler, &tasks[turn == 4 ? 1 : turn % 2]);
}

OPAQUE void greet(const char *name)
{
	__asm__ volatile("" : : "r"(name));
}

static sigjmp_buf after_fault;

static void on_fault(int signal)
{
	siglongjmp(after_fault, signal);
}

static void pass_pointers(const char *edge, const char *beyond_file)
{
	greet(NULL);
	greet((const char *)0x10000);
	greet((const char *)0x4141414141414141);
	greet(edge);
	greet(edge - 3);
	greet(beyond_file);
	greet("world");
}

static void check_signals(bool is_blocked, void (*handler)(int))
{
	sigset_t mask;
	struct sigaction action;
	CHECK(sigprocmask(SIG_BLOCK, NULL, &mask) == 0);
	CHECK(sigismember(&mask, SIGSEGV) == is_blocked && sigismember(&mask, SIGBUS) == is_blocked);
	CHECK(sigaction(SIGSEGV, NULL, &action) == 0 && action.sa_handler == handler);
	CHECK(sigaction(SIGBUS, NULL, &action) == 0 && action.sa_handler == handler);
}

// In each of 7 states of its signals: 5 pointers that cannot be read, "end" before a page that cannot, and "world".
static void pointers(void)
{
	char *edge = (char *)mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + PAGE;
	const char *beyond_file = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, memfd_create("empty", 0), 0);
	void (*const handlers[])(int) = { SIG_DFL, SIG_IGN, on_fault };
	sigset_t all;
	sigfillset(&all);
	for (int i = 0; i < 6; i++)
		edge[i - 3] = "endure"[i];
	CHECK(mprotect(edge, PAGE, PROT_NONE) == 0);
	for (int i = 0; i < 6; i++) {
		signal(SIGSEGV, handlers[i / 2]);
		signal(SIGBUS, handlers[i / 2]);
		CHECK(sigprocmask(i % 2 ? SIG_UNBLOCK : SIG_BLOCK, &all, NULL) == 0);
		pass_pointers(edge, beyond_file);
		check_signals(i % 2 == 0, handlers[i / 2]);
	}
	if (!sigsetjmp(after_fault, 1))
		CHECK(*(volatile char *)edge == 0);
	pass_pointers(edge, beyond_file);
	check_signals(false, on_fault);
	puts("unharmed");
}

static volatile bool is_done;

static void *pass_wild_pointers(void *unused)
{
	sigset_t all;
	sigfillset(&all);
	CHECK(pthread_sigmask(SIG_BLOCK, &all, NULL) == 0);
	for (int i = 0; i < 1000; i++)
		greet(i % 2 ? "world" : (const char *)0x10000);
	is_done = true;
	return unused;
}

// One thread needs its handler all the time, while another, which blocks all signals, passes wild pointers.
static void shared_handler(void)
{
	pthread_t other;
	signal(SIGSEGV, on_fault);
	CHECK(pthread_create(&other, NULL, pass_wild_pointers, NULL) == 0);
	while (!is_done)
		if (!sigsetjmp(after_fault, 1))
			CHECK(*(volatile char *)0x10000 == 0);
	CHECK(pthread_join(other, NULL) == 0);
}

static void *compete(void *unused)
{
	while (!is_done)
		continue;
	return unused;
}

OPAQUE void spin(long time)
{
	for (long end = read_clock(CLOCK_THREAD_CPUTIME_ID) + time; read_clock(CLOCK_THREAD_CPUTIME_ID) < end;)
		continue;
}

OPAQUE void nap(long naps)
{
	for (long i = 0; i < naps; i++)
		sleep_for(100 * MILLISECOND / naps);
	NO_TAIL_CALL();
}

// nap never competes for its CPU, and spin never sleeps.
static void waits(void)
{
	cpu_set_t one;
	pthread_t rival;
	nap(2);
	nap(200);
	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	CHECK(sched_setaffinity(0, sizeof one, &one) == 0 && pthread_create(&rival, NULL, compete, NULL) == 0);
	spin(30 * MILLISECOND);
	is_done = true;
	CHECK(pthread_join(rival, NULL) == 0);
}

MODES({ "groups", groups }, { "recursion", recursion }, { "keys", keys }, { "requests", requests },
      { "endings", endings }, { "coroutines", coroutines }, { "pointers", pointers },
      { "shared-handler", shared_handler }, { "waits", waits })
