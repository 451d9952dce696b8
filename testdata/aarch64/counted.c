// Calls the functions of nested.S on threads, across a fork, and for as long as asked.
#include "../fixture.h"

#include <pthread.h>
#include <sys/resource.h>
#include <sys/wait.h>

void outer(void);
void count_down(long trips);

static void *call_outer(void *calls)
{
	for (long i = 0; i < (long)calls; i++)
		outer();
	return NULL;
}

// Thread i of 4 calls outer 5 * i times: 50 calls.
static void threads(void)
{
	pthread_t team[4];
	for (long i = 0; i < 4; i++)
		CHECK(pthread_create(&team[i], NULL, call_outer, (void *)(5 * (i + 1))) == 0);
	for (int i = 0; i < 4; i++)
		pthread_join(team[i], NULL);
}

// outer: 3 calls before the fork, 5 in the child and 7 in the parent.
static void across_fork(void)
{
	int status = 0;
	call_outer((void *)3);
	pid_t child = fork();
	call_outer((void *)(child ? 7L : 5L));
	CHECK(!child || (wait(&status) == child && status == 0));
}

static long stops(void)
{
	struct rusage usage;
	CHECK(getrusage(RUSAGE_SELF, &usage) == 0);
	return usage.ru_nvcsw;
}

void (*volatile hidden_outer)(void) = outer;

__attribute__((noipa)) static void rare(void)
{
	for (int i = 0; i < 1000; i++)
		hidden_outer();
}

// Calls of sizes that repeat, and that grow halfway, with rare calls of something else between. Prints their
// instructions and how often it was stopped.
__attribute__((noipa)) static void mixed(long calls)
{
	long before = stops(), instructions = 0;
	for (long i = 0; i < calls; i++) {
		long trips = (i < calls / 2 ? 100 : 300) + i % 2 * 40;
		count_down(trips);
		instructions += 2 * trips + 2;
		if (i % (calls / 3) == 1000)
			rare();
	}
	printf("%ld %ld\n", instructions, stops() - before);
}

// Usage: counted threads | fork | mixed CALLS | waiting | TRIPS [CALLS]
int main(int argc, char **argv)
{
	CHECK(argc > 1);
	if (!strcmp(argv[1], "threads"))
		threads();
	else if (!strcmp(argv[1], "fork"))
		across_fork();
	else if (!strcmp(argv[1], "mixed"))
		mixed(atol(argv[2]));
	else if (!strcmp(argv[1], "waiting"))
		mixed(getchar() == EOF ? 3 : 3000);
	else
		for (long calls = argc > 2 ? atol(argv[2]) : 1; calls > 0; calls--)
			count_down(atol(argv[1]));
	return 0;
}
