// Four threads each read 2,048 lines 1,000 times, which fit the last level and not the first. In every hundredth pass a
// thread also fills 64 bytes by a rep instruction, and sleeps briefly. With an argument, each does so on a coroutine.
#include "fixture.h"

#include <pthread.h>
#include <ucontext.h>
#include <unistd.h>

enum { THREADS = 4, LINES = 2048, LINE = 64, PASSES = 1000, PASSES_PER_PAUSE = 100, STACK = 256 << 10 };
static char data[LINES * LINE] __attribute__((aligned(LINE)));

static OPAQUE void read_lines(void)
{
	for (int i = 0; i < LINES; i++)
		(void)((volatile char *)data)[i * LINE];
}

static OPAQUE void fill(void)
{
	char bytes[LINE], *to = bytes;
	size_t count = sizeof bytes;
	__asm__ volatile("rep stosb" : "+D"(to), "+c"(count), "=m"(bytes) : "a"(0));
}

static OPAQUE void *scan(void *unused)
{
	for (int pass = 1; pass <= PASSES; pass++) {
		read_lines();
		if (pass % PASSES_PER_PAUSE)
			continue;
		fill();
		usleep(1000);
	}
	return unused;
}

static void scan_to_end(void)
{
	scan(NULL);
}

static void *scan_on_coroutine(void *stack)
{
	ucontext_t own, coroutine;
	getcontext(&coroutine);
	coroutine.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = STACK };
	coroutine.uc_link = &own;
	makecontext(&coroutine, scan_to_end, 0);
	swapcontext(&own, &coroutine);
	return NULL;
}

int main(int argc, char **argv __attribute__((unused)))
{
	static char stacks[THREADS][STACK];
	pthread_t threads[THREADS];
	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, argc > 1 ? scan_on_coroutine : scan, stacks[i]);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
