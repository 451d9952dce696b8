// Usage: forbid CALL COMMAND... Runs it under a seccomp filter that refuses that system call, as Docker's may.
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	if (argc < 3)
		return 98;
	unsigned refused = !strcmp(argv[1], "perf")	     ? SYS_perf_event_open
			   : !strcmp(argv[1], "shmget")	     ? SYS_shmget
			   : !strcmp(argv[1], "pidfd_getfd") ? SYS_pidfd_getfd
			   : !strcmp(argv[1], "connect")     ? SYS_connect
							     : SYS_ptrace;
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, refused, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { sizeof steps / sizeof *steps, steps };
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0)
		execvp(argv[2], argv + 2);
	return 99;
}
