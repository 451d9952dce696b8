// Reads the same 2,048 lines in four places: in a thread that has written them, in its forked child, in a new thread,
// and after an exec. They fit the last level and not the first. With an argument it does only the last.
#include "fixture.h"

#include <pthread.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LINES = 2048, LINE = 64 };
static char data[LINES * LINE] __attribute__((aligned(LINE)));

#define READER(name)                                                                                                   \
	static OPAQUE void *name(void *unused)                                                                         \
	{                                                                                                              \
		for (int i = 0; i < LINES; i++)                                                                        \
			(void)((volatile char *)data)[i * LINE];                                                       \
		return unused;                                                                                         \
	}

READER(read_in_writer)
READER(read_in_child)
READER(read_in_thread)
READER(read_after_exec)

int main(int argc, char **argv)
{
	pthread_t thread;
	if (argc > 1)
		return read_after_exec(NULL) != NULL;
	memset(data, 1, sizeof data);
	read_in_writer(NULL);
	if (fork() == 0)
		return read_in_child(NULL) != NULL;
	wait(NULL);
	pthread_create(&thread, NULL, read_in_thread, NULL);
	pthread_join(thread, NULL);
	return execl(argv[0], argv[0], "again", NULL);
}
