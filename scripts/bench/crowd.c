// Usage: crowd THREADS. Each thread calls every function that functions.awk wrote, a few times. All threads then stay
// for a moment, so that the memory in use can be sampled.
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

extern void (*const functions[])(void (*then)(void)); // Ends with NULL.
static pthread_barrier_t finished;

static void nothing(void)
{
}

static void *call_all(void *unused)
{
	for (int round = 0; round < 3; round++) {
		for (size_t i = 0; functions[i]; i++)
			functions[i](nothing);
	}
	pthread_barrier_wait(&finished);
	usleep(300000);
	return unused;
}

int main(int argc, char **argv)
{
	int count = argc > 1 ? atoi(argv[1]) : 0;
	if (count < 1)
		return 0;
	pthread_t threads[count];
	pthread_barrier_init(&finished, NULL, (unsigned)count);
	for (int i = 0; i < count; i++)
		pthread_create(&threads[i], NULL, call_all, NULL);
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
