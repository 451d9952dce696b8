// Calls that measure themselves, so that their figures are known. Modes print nanoseconds as JSON.
#include "fixture.h"

#include <pthread.h>
#include <sys/resource.h>
#include <time.h>
#include <ucontext.h>

static long now(clockid_t clock)
{
	struct timespec time;
	CHECK(!clock_gettime(clock, &time));
	return time.tv_sec * 1000000000 + time.tv_nsec;
}

static void spin(clockid_t clock, long nanoseconds)
{
	for (long end = now(clock) + nanoseconds; now(clock) < end;)
		continue;
}

// 4 coroutines make 10 calls of traveller each. Every call begins on the main thread and ends on the other one.
enum { COROUTINES = 4, TRIPS = 10, STACK_SIZE = 256 << 10 };
static ucontext_t coroutines[COROUTINES], scheduler, *running;
static pthread_barrier_t turn;
static long travelled, rested;

static void yield(void)
{
	CHECK(!swapcontext(running, &scheduler));
}

static OPAQUE void rest(void)
{
	long start = now(CLOCK_MONOTONIC);
	usleep(1000);
	rested += now(CLOCK_MONOTONIC) - start;
}

static OPAQUE void traveller(void)
{
	long start = now(CLOCK_MONOTONIC);
	pid_t thread = gettid();
	usleep(2000);
	yield();
	CHECK(gettid() != thread);
	rest();
	travelled += now(CLOCK_MONOTONIC) - start;
}

static void travel(void)
{
	for (;;) {
		traveller();
		yield();
	}
}

static void *take_turns(void *is_second)
{
	for (int i = 0; i < 2 * TRIPS; i++) {
		if (i % 2 == (is_second != NULL)) {
			for (running = coroutines; running < coroutines + COROUTINES; running++)
				CHECK(!swapcontext(&scheduler, running));
		}
		pthread_barrier_wait(&turn);
	}
	return NULL;
}

static void make_coroutine(ucontext_t *context)
{
	CHECK(!getcontext(context));
	context->uc_stack = (stack_t){ .ss_sp = malloc(STACK_SIZE), .ss_size = STACK_SIZE };
	makecontext(context, travel, 0);
}

static void moving_coroutines(void)
{
	for (int i = 0; i < COROUTINES; i++)
		make_coroutine(&coroutines[i]);
	pthread_t second;
	pthread_barrier_init(&turn, NULL, 2);
	CHECK(!pthread_create(&second, NULL, take_turns, &second));
	take_turns(NULL);
	pthread_join(second, NULL);
	printf("{\"traveller\": %ld, \"rest\": %ld}\n", travelled, rested);
}

static OPAQUE long step(long value)
{
	return value * 3 + 1;
}

static void *take_steps(void *unused)
{
	static volatile long last;
	for (long i = 0; i < 1000000; i++)
		last = step(i);
	(void)last;
	return unused;
}

static OPAQUE void job(void)
{
	pthread_t worker;
	CHECK(!pthread_create(&worker, NULL, take_steps, NULL) && !pthread_join(worker, NULL));
}

static OPAQUE void short_leaf(void)
{
	spin(CLOCK_MONOTONIC, 5000);
	NO_TAIL_CALL();
}

static void short_leaves(void)
{
	for (int i = 0; i < 5000; i++)
		short_leaf();
}

// It sleeps for longer than it runs, so a sleep that is taken for running time shows.
static OPAQUE void restless(void)
{
	struct rusage before, after;
	long start = now(CLOCK_THREAD_CPUTIME_ID);
	getrusage(RUSAGE_THREAD, &before);
	for (int i = 0; i < 3000; i++) {
		spin(CLOCK_THREAD_CPUTIME_ID, 150000);
		usleep(300);
	}
	getrusage(RUSAGE_THREAD, &after);
	printf("{\"cpu\": %ld, \"sleeps\": %ld}\n", now(CLOCK_THREAD_CPUTIME_ID) - start,
	       after.ru_nvcsw - before.ru_nvcsw);
}

MODES({ "moving-coroutines", moving_coroutines }, { "job", job }, { "short-leaves", short_leaves },
      { "restless", restless })
