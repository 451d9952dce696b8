// Usage: wakeups MILLISECONDS. A client and a server, two threads on one core, answer each other through pipes. The
// server calls handle() after each read. Prints the number of rounds, and the mean nanoseconds of one.
#include "timed.h"

#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int requests[2], replies[2];
static volatile long handled;

static __attribute__((noinline)) void handle(void)
{
	handled++;
}

static void *serve(void *unused)
{
	char byte;
	while (read(requests[0], &byte, 1) == 1) {
		handle();
		if (write(replies[1], &byte, 1) != 1)
			abort();
	}
	return unused;
}

static void ask(void)
{
	char byte = 0;
	if (write(requests[1], &byte, 1) != 1 || read(replies[0], &byte, 1) != 1)
		abort();
}

int main(int argc, char **argv)
{
	cpu_set_t core;
	CPU_ZERO(&core);
	CPU_SET((size_t)sched_getcpu(), &core);
	pthread_t server;
	if (argc < 2 || sched_setaffinity(0, sizeof core, &core) || pipe(requests) || pipe(replies) ||
	    pthread_create(&server, NULL, serve, NULL))
		return 2;
	struct timing timing = repeat_for(atol(argv[1]), ask, 1);
	close(requests[1]);
	pthread_join(server, NULL);
	printf("%ld %f\n", timing.calls, timing.nanoseconds_each);
	return 0;
}
