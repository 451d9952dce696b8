// Calls whose callers are known, through each kind of control flow. All the work is in burn.
#include "fixture.h"

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/wait.h>
#include <ucontext.h>

// 1,000 turns of two instructions, and two more.
void burn(void);
__asm__(".globl burn; .type burn, @function; burn: mov $1000, %ecx; 1: dec %ecx; jnz 1b; ret; .size burn, .-burn");

#define BURNER(name)                                                                                                   \
	OPAQUE void name(void)                                                                                         \
	{                                                                                                              \
		burn();                                                                                                \
		NO_TAIL_CALL();                                                                                        \
	}
BURNER(afterwards)

OPAQUE void pong(int depth);

OPAQUE void ping(int depth)
{
	burn();
	if (depth)
		pong(depth - 1);
	NO_TAIL_CALL();
}

OPAQUE void pong(int depth)
{
	ping(depth);
	afterwards();
	NO_TAIL_CALL();
}

OPAQUE void hand_on(void)
{
	afterwards();
}

static int compare(const void *left, const void *right)
{
	return strcmp(left, right);
}

OPAQUE void sort(void)
{
	char words[][4] = { "one", "two", "six", "ten" };
	qsort(words, 4, sizeof *words, compare);
	CHECK(words[1][0] == 's');
}

static OPAQUE void plain(void)
{
	ping(3);
	hand_on();
	sort();
	NO_TAIL_CALL();
}

static sigjmp_buf landing;

OPAQUE void dive(int depth)
{
	burn();
	if (depth)
		dive(depth - 1);
	else
		siglongjmp(landing, 1);
	NO_TAIL_CALL();
}

static OPAQUE void jumps(void)
{
	for (volatile int i = 0; i < 3; i++) {
		if (!sigsetjmp(landing, 0))
			dive(4);
		burn();
	}
}

static void handler(int signal)
{
	burn();
	if (signal == SIGUSR2)
		siglongjmp(landing, 1);
}

OPAQUE void interrupted(int signal)
{
	raise(signal);
	burn();
	NO_TAIL_CALL();
}

static OPAQUE void signals(void)
{
	stack_t alternate = { .ss_sp = malloc(1 << 16), .ss_size = 1 << 16 };
	CHECK(sigaltstack(&alternate, NULL) == 0);
	for (volatile int i = 0; i < 4; i++) {
		int signal = i % 2 ? SIGUSR2 : SIGUSR1;
		sigaction(signal, &(struct sigaction){ .sa_handler = handler, .sa_flags = i / 2 * SA_ONSTACK }, NULL);
		if (!sigsetjmp(landing, 1))
			interrupted(signal);
		burn();
	}
}

static ucontext_t scheduler, tasks[2];

OPAQUE void first_task(void)
{
	for (int i = 0; i < 3; i++) {
		burn();
		swapcontext(&tasks[0], &scheduler);
	}
}

OPAQUE void second_task(void)
{
	for (int i = 0; i < 3; i++) {
		afterwards();
		swapcontext(&tasks[1], &scheduler);
	}
}

// One stack lies in the scheduler's own frame.
static OPAQUE void coroutines(void)
{
	char own[1 << 14];
	for (int task = 0; task < 2; task++) {
		getcontext(&tasks[task]);
		tasks[task].uc_stack = (stack_t){ .ss_sp = task ? own : malloc(sizeof own), .ss_size = sizeof own };
		tasks[task].uc_link = &scheduler;
		makecontext(&tasks[task], task ? second_task : first_task, 0);
	}
	for (int turn = 0; turn < 8; turn++) {
		swapcontext(&scheduler, &tasks[turn % 2]);
		burn();
	}
}

static void *run_thread(void *unused)
{
	burn();
	return unused;
}

static OPAQUE void others(void)
{
	pthread_t threads[3];
	for (int i = 0; i < 3; i++)
		CHECK(pthread_create(&threads[i], NULL, run_thread, NULL) == 0);
	for (int i = 0; i < 3; i++)
		CHECK(pthread_join(threads[i], NULL) == 0);
	if (!fork()) {
		afterwards();
		_exit(0);
	}
	CHECK(wait(NULL) > 0);
}

// Every order of so many functions is a context of its own.
enum { STEPS = 9 };
static void (*const steps[STEPS])(unsigned);

INLINE void take_steps(unsigned left)
{
	for (unsigned i = 0; i < STEPS; i++)
		if (left >> i & 1)
			steps[i](left & ~(1U << i));
	NO_TAIL_CALL();
}

#define STEP(number)                                                                                                   \
	OPAQUE void step##number(unsigned left)                                                                        \
	{                                                                                                              \
		take_steps(left);                                                                                      \
	}
STEP(0)
STEP(1)
STEP(2)
STEP(3)
STEP(4)
STEP(5)
STEP(6)
STEP(7)
STEP(8)
static void (*const steps[STEPS])(unsigned) = { step0, step1, step2, step3, step4, step5, step6, step7, step8 };

static OPAQUE void orders(void)
{
	take_steps((1 << STEPS) - 1);
}

static pthread_barrier_t barrier;

static OPAQUE void wait_twice(void)
{
	pthread_barrier_wait(&barrier);
	pthread_barrier_wait(&barrier);
	afterwards();
	NO_TAIL_CALL();
}

static void *run_waiter(void *unused)
{
	wait_twice();
	return unused;
}

// Another thread is in the middle of its calls meanwhile.
static OPAQUE void orders_beside(void)
{
	pthread_t thread;
	CHECK(pthread_barrier_init(&barrier, NULL, 2) == 0 && pthread_create(&thread, NULL, run_waiter, NULL) == 0);
	pthread_barrier_wait(&barrier);
	orders();
	pthread_barrier_wait(&barrier);
	CHECK(pthread_join(thread, NULL) == 0);
}

MODES({ "plain", plain }, { "jumps", jumps }, { "signals", signals }, { "coroutines", coroutines },
      { "others", others }, { "orders", orders }, { "orders-beside", orders_beside })
