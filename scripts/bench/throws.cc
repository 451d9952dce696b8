// Usage: throws MILLISECONDS. Prints the number of calls of thrower, and the mean nanoseconds of one with its catch.
#include "timed.h"

#include <cstdio>
#include <cstdlib>

static volatile int thrown = 1;

extern "C" __attribute__((noinline)) void thrower()
{
	if (thrown)
		throw int(thrown);
}

static void catcher()
{
	try {
		thrower();
	} catch (int value) {
		thrown = value;
	}
}

int main(int argc, char **argv)
{
	if (argc < 2)
		return 2;
	timing timing = repeat_for(atol(argv[1]), catcher, 1);
	printf("%ld %f\n", timing.calls, timing.nanoseconds_each);
	return 0;
}
