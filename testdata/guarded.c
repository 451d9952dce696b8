// Programs that restrict themselves, or that notice being stopped. Each mode fails if it is harmed.
#include "fixture.h"

#include <dlfcn.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum { CALLS = 100, NO_SUPPORT = 77 };
static volatile long sum;
static volatile int caught;

OPAQUE void work(void)
{
	sum++;
}

static void *work_often(void *unused)
{
	for (int i = 0; i < CALLS; i++)
		work();
	return unused;
}

static void work_in_thread(void)
{
	pthread_t thread;
	CHECK(pthread_create(&thread, NULL, work_often, NULL) == 0 && pthread_join(thread, NULL) == 0);
}

static void work_with_signals_blocked(void)
{
	sigset_t all, former;
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &former);
	work_often(NULL);
	sigprocmask(SIG_SETMASK, &former, NULL);
}

static void load_library(void)
{
	void *library = dlopen("libm.so.6", RTLD_NOW);
	CHECK(library && dlclose(library) == 0);
}

static void count_signal(int signal)
{
	(void)signal;
	caught++;
}

static void await_child(void)
{
	int status;
	CHECK(wait(&status) > 0 && status == 0);
}

static void undumpable_child(void)
{
	CHECK(prctl(PR_SET_DUMPABLE, 0) == 0);
	work_often(NULL);
	if (fork()) {
		await_child();
		return;
	}
	work_with_signals_blocked();
	load_library();
	CHECK(prctl(PR_GET_DUMPABLE) == 0);
}

// The child goes on when its parent has ended.
static void undumpable_daemon(void)
{
	int ends[2];
	CHECK(prctl(PR_SET_DUMPABLE, 0) == 0 && pipe(ends) == 0);
	if (fork())
		return;
	close(ends[1]);
	CHECK(read(ends[0], &(char){ 0 }, 1) == 0);
	work_with_signals_blocked();
	puts("served");
}

static void undumpable_loader(void)
{
	CHECK(prctl(PR_SET_DUMPABLE, 0) == 0);
	work_often(NULL);
	work_in_thread();
	load_library();
	work_with_signals_blocked();
}

// It kills for the calls that a tracer would add, but not for those of the loader or of a new thread.
static void install_filter(void)
{
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_shmat, 5, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 4, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mmap, 0, 2),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[3])),
		BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, MAP_FIXED_NOREPLACE, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
	};
	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ sizeof steps / sizeof *steps, steps }) ==
	      0);
}

static void filtered(void)
{
	signal(SIGTRAP, count_signal);
	install_filter();
	load_library();
	work_in_thread();
	work_with_signals_blocked();
	raise(SIGTRAP);
	CHECK(caught == 1);
}

static void filtered_server(void)
{
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	install_filter();
	CHECK(write(STDOUT_FILENO, "ready\n", 6) == 6);
	while (getchar() != EOF)
		work();
}

// Marks its reserved memory at each gigabyte, wherever that may lie.
static void vast(void)
{
	const size_t size = (size_t)16 << 40, step = (size_t)1 << 30;
	char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (memory == MAP_FAILED)
		exit(NO_SUPPORT);
	madvise(memory, size, MADV_NOHUGEPAGE);
	char *first = memory + -(size_t)memory % step;
	for (char *at = first; at < memory + size; at += step)
		*at = 1;
	for (int i = 0; i < 3; i++)
		work_in_thread();
	for (char *at = first; at < memory + size; at += step)
		CHECK(*at == 1);
}

static volatile char selector;

static void allow_syscalls(int signal)
{
	selector = SYSCALL_DISPATCH_FILTER_ALLOW;
	count_signal(signal);
}

// Only calls from the megabytes around the C library's code go through.
static void turn_dispatch_on(void)
{
	const unsigned long reach = 2 << 20;
	signal(SIGSYS, allow_syscalls);
	if (prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, (char *)dlsym(RTLD_DEFAULT, "getppid") - reach,
		  2 * reach, &selector) != 0)
		exit(NO_SUPPORT);
	selector = SYSCALL_DISPATCH_FILTER_BLOCK;
}

OPAQUE void ask_parent(void)
{
	CHECK(getppid() > 0);
}

static void dispatching(void)
{
	turn_dispatch_on();
	for (int i = 0; i < CALLS; i++)
		ask_parent();
	CHECK(!caught);
#ifdef __x86_64__
	long number = SYS_getppid;
	__asm__ volatile("syscall" : "+a"(number) : : "rcx", "r11", "memory");
	CHECK(caught == 1);
#endif
}

static void dispatching_with_masks(void)
{
	sigset_t mask;
	turn_dispatch_on();
	sigemptyset(&mask);
	sigaddset(&mask, SIGUSR1);
	CHECK(sigprocmask(SIG_BLOCK, &mask, NULL) == 0);
	CHECK(sigprocmask(SIG_BLOCK, NULL, &mask) == 0 && sigismember(&mask, SIGUSR1) && !caught);
	work_often(NULL);
}

static void clockless(void)
{
	work_often(NULL);
	if (prctl(PR_SET_TSC, PR_TSC_SIGSEGV) != 0)
		exit(NO_SUPPORT);
	work_often(NULL);
	work_in_thread();
}

static void clockless_from_start(void)
{
	if (prctl(PR_SET_TSC, PR_TSC_SIGSEGV) != 0)
		exit(NO_SUPPORT);
	work_often(NULL);
}

// The signals never stop, so a wait that starts afresh at each would never end.
static pid_t start_signalling(int signal)
{
	pid_t parent = getpid(), child = fork();
	while (!child && kill(parent, signal) == 0)
		usleep(5000);
	if (!child)
		_exit(0);
	return child;
}

enum { WAIT_MILLISECONDS = 100 };

static long milliseconds(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

#define WAITS(condition)                                                                                               \
	do {                                                                                                           \
		long began = milliseconds();                                                                           \
		CHECK(condition);                                                                                      \
		CHECK(milliseconds() - began >= WAIT_MILLISECONDS - 10);                                               \
	} while (0)

OPAQUE void wait_in_each_way(void)
{
	struct timespec time = { .tv_nsec = WAIT_MILLISECONDS * 1000000L };
	struct timeval socket_time = { .tv_usec = WAIT_MILLISECONDS * 1000L };
	struct epoll_event event;
	int poller = epoll_create(1), pair[2], semaphore = semget(IPC_PRIVATE, 1, 0600);
	sigset_t set;
	sigemptyset(&set);
	WAITS(semtimedop(semaphore, &(struct sembuf){ .sem_op = -1 }, 1, &time) < 0 && errno == EAGAIN);
	semctl(semaphore, 0, IPC_RMID);
	WAITS(epoll_wait(poller, &event, 1, WAIT_MILLISECONDS) == 0);
	WAITS(epoll_pwait(poller, &event, 1, WAIT_MILLISECONDS, &set) == 0);
	sigaddset(&set, SIGUSR1);
	WAITS(sigtimedwait(&set, NULL, &time) < 0 && errno == EAGAIN);
	CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
	setsockopt(pair[0], SOL_SOCKET, SO_RCVTIMEO, &socket_time, sizeof socket_time);
	WAITS(read(pair[0], &event, 1) < 0 && errno == EAGAIN);
}

// A signal that is caught still ends a wait that has been restarted.
static void wait_for_alarm(int poller)
{
	signal(SIGALRM, count_signal);
	ualarm(WAIT_MILLISECONDS * 1000, WAIT_MILLISECONDS * 1000);
	CHECK(epoll_wait(poller, &(struct epoll_event){ 0 }, 1, 1000 * 1000) < 0 && errno == EINTR && caught);
}

static void waiting(void)
{
	pid_t child = start_signalling(SIGWINCH);
	wait_in_each_way();
	wait_for_alarm(epoll_create(1));
	kill(child, SIGKILL);
}

OPAQUE void poll_twice(int poller)
{
	for (int i = 0; i < 2; i++)
		WAITS(epoll_wait(poller, &(struct epoll_event){ 0 }, 1, WAIT_MILLISECONDS) == 0);
}

// The only wait that can be restarted after a signal on Arm.
static void polling(void)
{
	pid_t child = start_signalling(SIGWINCH);
	int poller = epoll_create(1);
	poll_twice(poller);
	wait_for_alarm(poller);
	kill(child, SIGKILL);
}

static void plain(void)
{
	work_with_signals_blocked();
	work_in_thread();
}

MODES({ "undumpable-child", undumpable_child }, { "undumpable-daemon", undumpable_daemon },
      { "undumpable-loader", undumpable_loader }, { "filtered", filtered }, { "filtered-server", filtered_server },
      { "vast", vast }, { "dispatching", dispatching }, { "dispatching-with-masks", dispatching_with_masks },
      { "clockless", clockless }, { "clockless-from-start", clockless_from_start }, { "waiting", waiting },
      { "polling", polling }, { "plain", plain })
