// More of everything than is usual, around a region, `work`. AMOUNT says how much. A mode that ends by itself prints
// how often it called work.
#include "fixture.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/wait.h>

enum { SMALL_STACK = 256 << 10, BUSY_THREADS = 3, CALLS_PER_THREAD = 12 };
static long calls, handled;
static volatile int stopping;
static pthread_barrier_t together;

OPAQUE void work(void)
{
	__atomic_fetch_add(&calls, 1, __ATOMIC_RELAXED);
}

static long setting(const char *name, long usual)
{
	const char *text = getenv(name);
	return text ? atol(text) : usual;
}

static long amount(void)
{
	return setting("AMOUNT", 1);
}

static void work_times(long count)
{
	while (count--)
		work();
}

static pthread_t start(void *(*run)(void *))
{
	pthread_t thread;
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, SMALL_STACK);
	CHECK(pthread_create(&thread, &attributes, run, NULL) == 0);
	return thread;
}

static void on_signal(int signal)
{
	(void)signal;
	work();
	__atomic_fetch_add(&handled, 1, __ATOMIC_RELAXED);
}

static void work_in_child(void)
{
	int status;
	pid_t child = fork();
	if (child == 0) {
		work();
		_exit(0);
	}
	CHECK(waitpid(child, &status, 0) == child);
	// A signal to the whole group may end the child first. Under ptrace, ours is fatal only once it is delivered.
	while (status == SIGINT || status == SIGTERM || status == SIGHUP)
		pause();
	CHECK(status == 0);
	__atomic_fetch_add(&calls, 1, __ATOMIC_RELAXED);
}

static void *work_and_meet(void *unused)
{
	work_times(setting("CALLS", CALLS_PER_THREAD));
	pthread_barrier_wait(&together);
	pthread_barrier_wait(&together);
	work();
	return unused;
}

// While all threads are alive it does what makes a tracer open files: it handles a signal, forks, and loads libm, whose
// ilogb it calls once.
static void crowd(void)
{
	long count = amount();
	pthread_t threads[count];
	pthread_barrier_init(&together, NULL, (unsigned)count + 1);
	for (long i = 0; i < count; i++)
		threads[i] = start(work_and_meet);
	pthread_barrier_wait(&together);
	signal(SIGTRAP, on_signal);
	raise(SIGTRAP);
	raise(SIGTRAP);
	work_in_child();
	int (*exponent)(double) = (int (*)(double))dlsym(dlopen("libm.so.6", RTLD_NOW), "ilogb");
	CHECK(handled == 2 && exponent && exponent(8) == 3);
	pthread_barrier_wait(&together);
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	printf("%ld\n", calls);
}

// Two crowds, one after the other. It prints how much memory the kernel then takes it to have pinned.
static void waves(void)
{
	long count = amount();
	pthread_t threads[count];
	char line[256];
	pthread_barrier_init(&together, NULL, (unsigned)count);
	for (int wave = 0; wave < 2; wave++) {
		for (long i = 0; i < count; i++)
			threads[i] = start(work_and_meet);
		for (long i = 0; i < count; i++)
			pthread_join(threads[i], NULL);
	}
	FILE *status = fopen("/proc/self/status", "r");
	CHECK(status);
	while (fgets(line, sizeof line, status))
		if (!strncmp(line, "VmPin:", strlen("VmPin:")))
			printf("%llu\n", strtoull(line + strlen("VmPin:"), NULL, 10));
	fclose(status);
}

// All children are alive at once.
static void brood(void)
{
	int gate[2], status;
	CHECK(pipe(gate) == 0);
	for (long left = amount(); left > 0; left--) {
		if (fork() != 0)
			continue;
		close(gate[1]);
		work_times(CALLS_PER_THREAD);
		_exit((int)read(gate[0], &status, 1));
	}
	close(gate[1]);
	while (wait(&status) > 0)
		CHECK(status == 0);
	printf("%ld\n", amount() * CALLS_PER_THREAD);
}

static void *work_once(void *unused)
{
	work();
	return unused;
}

static void relay(void)
{
	for (long left = amount(); left > 0; left -= 2) {
		pthread_t first = start(work_once), second = start(work_once);
		pthread_join(first, NULL);
		pthread_join(second, NULL);
	}
	printf("%ld\n", calls);
}

static void *work_until_stopped(void *unused)
{
	while (!stopping)
		work();
	return unused;
}

// Real-time signals are queued, so each must be handled exactly once.
static void storm(void)
{
	pthread_t threads[BUSY_THREADS];
	signal(SIGRTMIN, on_signal);
	for (int i = 0; i < BUSY_THREADS; i++)
		threads[i] = start(work_until_stopped);
	for (long i = 0, count = amount(); i < count; i++) {
		while (i - __atomic_load_n(&handled, __ATOMIC_RELAXED) > 100)
			usleep(100);
		CHECK(pthread_kill(threads[i % BUSY_THREADS], SIGRTMIN) == 0);
	}
	while (__atomic_load_n(&handled, __ATOMIC_RELAXED) < amount())
		usleep(100);
	stopping = 1;
	for (int i = 0; i < BUSY_THREADS; i++)
		pthread_join(threads[i], NULL);
	CHECK(handled == amount());
	printf("%ld\n", calls);
}

OPAQUE void descend(long depth)
{
	if (depth > 1)
		descend(depth - 1);
	else
		work();
	NO_TAIL_CALL();
}

static void deep(void)
{
	descend(amount());
	printf("%ld\n", calls);
}

// Prints nothing.
static void many_calls(void)
{
	work_times(amount());
}

static void *churn_until_stopped(void *unused)
{
	while (!stopping) {
		work_times(100);
		pthread_join(start(work_once), NULL);
		raise(SIGUSR1);
		work_in_child();
	}
	return unused;
}

// Makes threads, children and signals until stdin, a pipe, ends. Says "ready" and "done"; its wait must not be
// interrupted.
static void churn(void)
{
	struct epoll_event event = { .events = EPOLLIN };
	int poller = epoll_create(1);
	CHECK(epoll_ctl(poller, EPOLL_CTL_ADD, STDIN_FILENO, &event) == 0);
	signal(SIGUSR1, on_signal);
	pthread_t first = start(churn_until_stopped), second = start(churn_until_stopped);
	// Any signal can wake a traced thread, and if another thread takes it first, the tracer never learns of that.
	sigset_t all;
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, NULL);
	puts("ready");
	fflush(stdout);
	CHECK(epoll_wait(poller, &event, 1, -1) == 1);
	stopping = 1;
	pthread_join(first, NULL);
	pthread_join(second, NULL);
	puts("done");
}

MODES({ "crowd", crowd }, { "brood", brood }, { "relay", relay }, { "storm", storm }, { "deep", deep },
      { "calls", many_calls }, { "churn", churn }, { "waves", waves })
