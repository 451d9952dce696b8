// Programs to sample. Each step takes $MILLISECONDS on a CPU.
#include "fixture.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <time.h>

#define SPINNER(name)                                                                                                  \
	OPAQUE void name(long turns);                                                                                  \
	OPAQUE void name(long turns)                                                                                   \
	{                                                                                                              \
		for (long i = 0; i < turns; i++)                                                                       \
			__asm__ volatile("");                                                                          \
	}

enum { TURNS = 200000 };

#ifdef FIXTURE_LIBRARY
SPINNER(in_library)
#else
SPINNER(heavy)
SPINNER(medium)
SPINNER(light)

static double milliseconds(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static double budget(void)
{
	const char *text = getenv("MILLISECONDS");
	return text ? strtod(text, NULL) : 200;
}

static double timed(void (*function)(long), long turns)
{
	double began = milliseconds();
	function(turns);
	return milliseconds() - began;
}

static OPAQUE void keep_calling(void (*function)(long), long turns)
{
	for (double end = milliseconds() + budget(); milliseconds() < end;)
		function(turns);
}

static OPAQUE void serve(int is_slow, int depth)
{
	if (depth)
		serve(is_slow, depth - 1);
	else if (is_slow)
		keep_calling(heavy, TURNS);
	else
		light(5 * TURNS);
	NO_TAIL_CALL();
}

// Two calls in a hundred are slow. It prints each one's nanoseconds, as a busy machine may slow others down too.
static OPAQUE void uneven(void)
{
	for (int i = 0; i < 100; i++) {
		struct timespec began, ended;
		clock_gettime(CLOCK_MONOTONIC, &began);
		serve(i % 50 == 25, 1);
		clock_gettime(CLOCK_MONOTONIC, &ended);
		printf("%ld\n", (ended.tv_sec - began.tv_sec) * 1000000000 + ended.tv_nsec - began.tv_nsec);
		medium(TURNS);
	}
}

// 60, 30 and 10% by design. It prints the shares that it measured, which a busy machine may have changed.
static OPAQUE void thirds(void)
{
	double spent[3] = { 0 }, all = 0;
	while (all < budget()) {
		spent[0] += timed(heavy, 60L * TURNS);
		spent[1] += timed(medium, 30L * TURNS);
		spent[2] += timed(light, 10L * TURNS);
		all = spent[0] + spent[1] + spent[2];
	}
	printf("{\"heavy\": %f, \"medium\": %f, \"light\": %f}\n", spent[0] / all, spent[1] / all, spent[2] / all);
}

static OPAQUE void brief(long turns)
{
	light(turns);
	NO_TAIL_CALL();
}

static OPAQUE void wrapper(long turns)
{
	for (long i = 0; i < turns; i += 2000) {
		medium(1000);
		brief(1000);
	}
}

// Calls of `brief` take about a microsecond, and `light` is also called outside them.
static void nested(void)
{
	keep_calling(heavy, TURNS);
	keep_calling(wrapper, TURNS);
	keep_calling(light, TURNS);
}

static void *in_thread(void *unused)
{
	keep_calling(medium, TURNS);
	return unused;
}

static void handler(int signal)
{
	(void)signal;
	keep_calling(heavy, TURNS);
	NO_TAIL_CALL();
}

static OPAQUE void ask_time(long turns)
{
	struct timespec now;
	for (long i = 0; i < turns; i++)
		clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
}

static void last(void)
{
	keep_calling(light, TURNS);
}

// A thread, a handler, a library that comes and goes, the vDSO, and a child that runs the program again.
static OPAQUE void everywhere(void)
{
	pthread_t thread;
	CHECK(pthread_create(&thread, NULL, in_thread, NULL) == 0 && pthread_join(thread, NULL) == 0);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler }, NULL);
	raise(SIGUSR1);
	void *library = dlopen("./libshares.so", RTLD_NOW);
	CHECK(library);
	keep_calling((void (*)(long))dlsym(library, "in_library"), TURNS);
	dlclose(library);
	keep_calling(ask_time, TURNS);
	if (!fork())
		execl("/proc/self/exe", "shares", "last", NULL);
	wait(NULL);
}

// Each of these system calls ends early if its thread is stopped.
static void fragile(void)
{
	static char buffer[1 << 20];
	struct epoll_event event;
	int zero = open("/dev/zero", O_RDONLY), poller = epoll_create1(0), ends[2];
	CHECK(pipe(ends) == 0);
	if (!fork()) {
		close(ends[1]);
		while (read(ends[0], buffer, sizeof buffer) > 0)
			continue;
		_exit(0);
	}
	for (double end = milliseconds() + budget(); milliseconds() < end;) {
		CHECK(read(zero, buffer, sizeof buffer) == sizeof buffer);
		CHECK(getrandom(buffer, sizeof buffer / 8, 0) == sizeof buffer / 8);
		CHECK(write(ends[1], buffer, sizeof buffer) == sizeof buffer);
		CHECK(epoll_wait(poller, &event, 1, 1) == 0);
	}
	close(ends[1]);
	wait(NULL);
	puts("unharmed");
}

MODES({ "thirds", thirds }, { "uneven", uneven }, { "nested", nested }, { "everywhere", everywhere }, { "last", last },
      { "fragile", fragile })
#endif
