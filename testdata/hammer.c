// Eight threads work out one sum over and over, until stdin ends. Prints "ready", and at the end each thread's sum.
#include "fixture.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

enum { THREADS = 8 };
static atomic_bool is_over;
static unsigned long expected;

static OPAQUE unsigned long mix(unsigned long value)
{
	return (value ^ value >> 29) * 0x5851f42d4c957f2d + 1;
}

static OPAQUE unsigned long strike(unsigned long value)
{
	return mix(value) ^ mix(~value) >> 7;
}

static unsigned long work_out(void)
{
	unsigned long sum = 1;
	for (int i = 0; i < 1000; i++)
		sum += strike(sum);
	return sum;
}

static void *hammer(void *result)
{
	unsigned long *sum = result;
	do
		*sum = work_out();
	while (*sum == expected && !is_over);
	return NULL;
}

int main(void)
{
	pthread_t threads[THREADS];
	unsigned long sums[THREADS];
	expected = work_out();
	for (int i = 0; i < THREADS; i++)
		CHECK(!pthread_create(&threads[i], NULL, hammer, &sums[i]));
	puts("ready");
	fflush(stdout);
	while (getchar() != EOF)
		continue;
	is_over = true;
	for (int i = 0; i < THREADS; i++) {
		pthread_join(threads[i], NULL);
		printf("%lx\n", sums[i]);
	}
	return 0;
}
