// Usage: bare_stops CALLS. The least that a breakpoint tool can do for a call: two traps, each waited for and resumed.
#include <signal.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	long stops = argc > 1 ? 2 * atol(argv[1]) : 0;
	int status = 0;
	pid_t child = fork();
	if (child == 0) {
		ptrace(PTRACE_TRACEME, 0, NULL, NULL);
		for (long i = 0; i < stops; i++)
			__asm__ volatile("int3");
		_exit(0);
	}
	while (waitpid(child, &status, 0) == child && WIFSTOPPED(status))
		ptrace(PTRACE_CONT, child, NULL, NULL);
	return status != 0;
}
