// Throws 2,000 times through a frame with a destructor, and prints the voluntary context switches as JSON. Those of
// the first throw, which reads files, are left out.
#include <cstdio>
#include <sys/resource.h>

static volatile int thrown = 1, destroyed;

struct guard {
	~guard()
	{
		destroyed = destroyed + 1;
	}
};

__attribute__((noinline)) void thrower()
{
	if (thrown)
		throw int(thrown);
}

__attribute__((noinline)) void passer()
{
	guard cleanup;
	thrower();
}

__attribute__((noinline)) void catcher()
{
	try {
		passer();
	} catch (int value) {
		thrown = value;
	}
}

int main()
{
	rusage before, after;
	catcher();
	getrusage(RUSAGE_THREAD, &before);
	for (int i = 1; i < 2000; i++)
		catcher();
	getrusage(RUSAGE_THREAD, &after);
	printf("{\"stops\": %ld}\n", after.ru_nvcsw - before.ru_nvcsw);
	return destroyed != 2000;
}
