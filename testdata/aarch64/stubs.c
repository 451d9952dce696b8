// What stubs must stand on Arm. The functions that they probe are in nested.S and registers.S.
#include "../fixture.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/wait.h>
#include <time.h>

void outer(void);
long keeps_registers(long trips);

enum { STACK_SIZE = 256 << 10, SIGNALS = 1500, TRIPS = 20 };
static _Alignas(16) char stack[STACK_SIZE];

static void call_outer(int calls)
{
	while (calls--)
		outer();
}

static timer_t timer;
static volatile long signals;

// Under emulation an instruction takes 2 ns, so each signal comes at another one.
static void set_timer(void)
{
	CHECK(!timer_settime(timer, 0, &(struct itimerspec){ .it_value.tv_nsec = 50000 + 14 * signals }, NULL));
}

static void handle_timer(int number)
{
	(void)number;
	signals++;
}

// The handler has a stack of its own, so that it leaves the word below sp alone. Prints the number of trips.
static void interrupted(void)
{
	long trips = 0;
	CHECK(!sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof stack }, NULL));
	CHECK(!sigaction(SIGALRM, &(struct sigaction){ .sa_handler = handle_timer, .sa_flags = SA_ONSTACK }, NULL));
	CHECK(!timer_create(CLOCK_MONOTONIC, NULL, &timer));
	for (long seen = 0; seen < SIGNALS; seen++) {
		set_timer();
		for (; signals == seen; trips += TRIPS)
			CHECK(!keeps_registers(TRIPS));
	}
	printf("%ld\n", trips);
}

// outer: 200 calls, under a signal that has no effect but to stop a traced thread.
static void pestered(void)
{
	CHECK(!timer_create(CLOCK_MONOTONIC, &(struct sigevent){ .sigev_signo = SIGURG }, &timer));
	for (long i = 0; i < 200; i++) {
		CHECK(!timer_settime(timer, 0, &(struct itimerspec){ .it_value.tv_nsec = 2000 + 22 * i * i }, NULL));
		outer();
	}
}

static int run_twin(void *unused)
{
	(void)unused;
	call_outer(5);
	return 0;
}

// outer: 3 calls, then 5 in a thread with the same thread pointer while this one makes 7.
static void twins(void)
{
	int status = 0;
	call_outer(3);
	pid_t twin = clone(run_twin, stack + sizeof stack, CLONE_VM | SIGCHLD, NULL);
	call_outer(7);
	CHECK(twin > 0 && wait(&status) == twin && status == 0);
}

// outer: 3 calls, and 5 once it is illegal to read the counters. The counters' pages do not say so yet.
static void revoked(void)
{
	int setting = open("/proc/sys/kernel/perf_user_access", O_WRONLY);
	call_outer(3);
	CHECK(write(setting, "0", 1) == 1);
	call_outer(5);
}

static OPAQUE void doze(time_t seconds)
{
	CHECK(!nanosleep(&(struct timespec){ .tv_sec = seconds }, NULL));
}

static void long_calls(void)
{
	for (time_t seconds = 1; seconds <= 12; seconds++)
		doze(seconds);
}

MODES({ "interrupted", interrupted }, { "pestered", pestered }, { "twins", twins }, { "revoked", revoked },
      { "long-calls", long_calls })
