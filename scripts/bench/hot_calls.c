// Usage: hot_calls SHAPE MILLISECONDS [THREADS]. Prints the number of calls, and the mean nanoseconds of one.
#include "timed.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>
#include <x86intrin.h>

// Each is long enough for uftrace to patch, and differs from the others, so that the compiler does not merge them.
#define LEAF(name, number)                                                                                             \
	static __attribute__((noinline)) void name(void)                                                               \
	{                                                                                                              \
		__asm__ volatile("mov $" #number ", %%eax; add $2, %%eax" ::: "rax");                                  \
	}
LEAF(leaf1, 1)
LEAF(leaf2, 2)
LEAF(leaf3, 3)
LEAF(leaf4, 4)
LEAF(leaf5, 5)
LEAF(leaf6, 6)
LEAF(leaf7, 7)

static void seven(void)
{
	leaf1();
	leaf2();
	leaf3();
	leaf4();
	leaf5();
	leaf6();
	leaf7();
}

static __attribute__((noinline)) void parent(void)
{
	__asm__ volatile("mov $1, %%eax" ::: "rax");
	leaf1();
	leaf2();
	leaf3();
	__asm__ volatile("mov $1, %%eax" ::: "rax");
}

static long spun;

static __attribute__((noinline)) void spin(void)
{
	long start = now(), elapsed = 0;
	while (elapsed < 10000)
		elapsed = now() - start;
	spun += elapsed;
}

static void clocks(void)
{
	for (int i = 0; i < 2; i++) {
		_mm_lfence();
		__rdtsc();
	}
}

static const struct shape {
	const char *name;
	void (*round)(void);
	long calls;
	bool is_coroutine;
} shapes[] = {
	{ "one", leaf1, 1, false },	  { "seven", seven, 7, false }, { "nested", parent, 4, false },
	{ "coroutine", parent, 4, true }, { "spin", spin, 1, false },	{ "clocks", clocks, 1, false },
};

static const struct shape *shape;
static long milliseconds;
static __thread struct timing *result;

static void time_shape(void)
{
	*result = repeat_for(milliseconds, shape->round, shape->calls);
}

static void time_shape_in_coroutine(void)
{
	enum { STACK_SIZE = 256 << 10 };
	ucontext_t caller, coroutine;
	getcontext(&coroutine);
	coroutine.uc_stack = (stack_t){ .ss_sp = malloc(STACK_SIZE), .ss_size = STACK_SIZE };
	coroutine.uc_link = &caller;
	makecontext(&coroutine, time_shape, 0);
	swapcontext(&caller, &coroutine);
	free(coroutine.uc_stack.ss_sp);
}

static void *run_thread(void *timing)
{
	result = timing;
	if (shape->is_coroutine)
		time_shape_in_coroutine();
	else
		time_shape();
	return NULL;
}

int main(int argc, char **argv)
{
	for (size_t i = 0; argc > 2 && i < sizeof shapes / sizeof *shapes; i++) {
		if (!strcmp(argv[1], shapes[i].name))
			shape = &shapes[i];
	}
	int count = argc > 3 ? atoi(argv[3]) : 1;
	if (!shape || count < 1)
		return 2;
	milliseconds = atol(argv[2]);
	pthread_t threads[count];
	struct timing timings[count], all = { 0 };
	for (int i = 0; i < count; i++)
		pthread_create(&threads[i], NULL, run_thread, &timings[i]);
	for (int i = 0; i < count; i++) {
		pthread_join(threads[i], NULL);
		all.calls += timings[i].calls;
		all.nanoseconds_each += timings[i].nanoseconds_each / count;
	}
	// spin reads the clock itself, so its figure leaves the probes out.
	printf("%ld %f\n", all.calls, shape->round == spin ? (double)spun / (double)all.calls : all.nanoseconds_each);
	return 0;
}
