// Starts 300 threads one after the other, each of which spins for 0.3 ms of its own time on a CPU.
#include "fixture.h"

#include <pthread.h>
#include <time.h>

enum { THREADS = 300, NANOSECONDS = 300 * 1000, TURNS = 5000 };

static OPAQUE void *brief_work(void *unused)
{
	struct timespec used = { 0 };
	while (used.tv_nsec < NANOSECONDS && clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used) == 0)
		for (volatile int turn = 0; turn < TURNS; turn++)
			continue;
	return unused;
}

int main(void)
{
	for (int i = 0; i < THREADS; i++) {
		pthread_t thread;
		CHECK(pthread_create(&thread, NULL, brief_work, NULL) == 0);
		pthread_join(thread, NULL);
	}
	return 0;
}
