// Usage: value_calls MILLISECONDS KEYS. Prints the number of calls, and the mean nanoseconds of one.
#include "timed.h"

#include <stdio.h>
#include <stdlib.h>

static unsigned long keys, state;

// The inputs of the assembly keep the compiler from dropping the parameters.
__attribute__((noinline)) void work(unsigned long size, int flags, const char *name)
{
	__asm__ volatile("mov $1, %%eax; add $2, %%eax" : : "r"(size), "r"(flags), "r"(name) : "rax");
}

// The keys come in an order that no branch predictor learns.
static unsigned long next_key(void)
{
	state = state * 6364136223846793005 + 1442695040888963407;
	return (state >> 32) * keys >> 32;
}

static __attribute__((noinline)) void first_caller(void)
{
	work(next_key(), 1, "first");
	__asm__ volatile("");
}

static void both_callers(void)
{
	first_caller();
	work(next_key(), 2, "a name of twenty bytes");
	__asm__ volatile("");
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	keys = strtoul(argv[2], NULL, 10);
	struct timing timing = repeat_for(atol(argv[1]), both_callers, 2);
	printf("%ld %f\n", timing.calls, timing.nanoseconds_each);
	return 0;
}
