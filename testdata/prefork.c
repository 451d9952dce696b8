// A server that has forked its workers: two children, of which the first has a child of its own. It prints their ids
// once they run. Each then calls `handle` for each byte that it is sent, 10 times its number, counting the master as 1.
#include "fixture.h"

#include <sys/wait.h>

enum { PROCESSES = 4 };
static int orders[PROCESSES][2], done[2];
static volatile long handled;

static OPAQUE void handle(void)
{
	handled++;
}

static void serve(int number)
{
	for (int i = 0; i < 10 * number; i++)
		handle();
}

static void work(int number)
{
	pid_t own = getpid();
	for (int i = 0; i < PROCESSES; i++)
		close(orders[i][1]);
	CHECK(write(done[1], &own, sizeof own) == sizeof own);
	for (char byte; read(orders[number - 1][0], &byte, 1) == 1;) {
		serve(number);
		CHECK(write(done[1], &own, sizeof own) == sizeof own);
	}
	for (int status; wait(&status) > 0;)
		CHECK(status == 0);
	_exit(0);
}

static pid_t await_worker(void)
{
	pid_t pid;
	CHECK(read(done[0], &pid, sizeof pid) == sizeof pid);
	return pid;
}

int main(void)
{
	CHECK(pipe(done) == 0);
	for (int i = 0; i < PROCESSES; i++)
		CHECK(pipe(orders[i]) == 0);
	pid_t first = fork();
	if (!first)
		work(fork() ? 2 : 4);
	pid_t second = fork();
	if (!second)
		work(3);
	for (int i = 1; i < PROCESSES; i++)
		await_worker();
	printf("%d %d %d\n", getpid(), first, second);
	for (fflush(stdout); getchar() == '\n'; fflush(stdout)) {
		serve(1);
		for (int i = 1; i < PROCESSES; i++) {
			CHECK(write(orders[i][1], "", 1) == 1);
			await_worker();
		}
		puts("served");
	}
	for (int i = 0; i < PROCESSES; i++)
		close(orders[i][1]);
	for (int status; wait(&status) > 0;)
		CHECK(status == 0);
	puts("ended");
}
