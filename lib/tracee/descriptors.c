#include "tracee/descriptors.h"

#include "base/descriptor.h"
#include "base/file.h"
#include "tracee/inject.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

enum { SOCKET_TYPE = SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK };

struct message {
	struct msghdr header;
	struct iovec data;
	char byte;
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(MOST_GIVEN_DESCRIPTORS * sizeof(int))];
};
_Static_assert(sizeof(struct message) <= GIVING_SCRATCH_SIZE, "a message fits in the scratch memory");

// The two ends of a connection, or -1.
struct link {
	int ours;
	int64_t theirs;
};

static void close_theirs(struct thread *thread, int64_t fd)
{
	if (fd >= 0)
		thread_syscall(thread, SYS_close, (uint64_t[6]){ (uint64_t)fd });
}

// Anyone could connect to an abstract address, so the caller is checked.
static int accept_from(int listener, pid_t pid)
{
	for (;;) {
		struct ucred peer;
		int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
		if (fd < 0 || (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof peer }) == 0 &&
			       peer.pid == pid))
			return fd;
		close(fd);
	}
}

static int link_by_address(struct thread *thread, struct scratch scratch, struct link *link)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	socklen_t size = sizeof address;
	SCOPED(descriptor_close) int listener = socket(AF_UNIX, SOCKET_TYPE, 0);
	// With no name, the kernel picks an abstract one.
	if (listener < 0 || bind(listener, (struct sockaddr *)&address, sizeof address.sun_family) != 0 ||
	    listen(listener, SOMAXCONN) != 0 || getsockname(listener, (struct sockaddr *)&address, &size) != 0)
		return errno;
	memcpy(scratch.memory, &address, sizeof address);
	link->theirs = thread_syscall(thread, SYS_socket, (uint64_t[6]){ AF_UNIX, SOCKET_TYPE });
	int64_t result = link->theirs < 0
				 ? link->theirs
				 : thread_syscall(thread, SYS_connect,
						  (uint64_t[6]){ (uint64_t)link->theirs, scratch.address, size });
	if (result < 0)
		return (int)-result;
	return (link->ours = accept_from(listener, thread->task->pid)) < 0 ? errno : 0;
}

// Docker allows pidfd_getfd only with CAP_SYS_PTRACE.
static int link_by_pair(struct thread *thread, struct scratch scratch, struct link *link)
{
	int pair[2];
	int64_t result =
		thread_syscall(thread, SYS_socketpair, (uint64_t[6]){ AF_UNIX, SOCKET_TYPE, 0, scratch.address });
	if (result < 0)
		return (int)-result;
	memcpy(pair, scratch.memory, sizeof pair);
	SCOPED(descriptor_close) int process = (int)syscall(SYS_pidfd_open, thread->task->pid, 0);
	*link = (struct link){ process < 0 ? -1 : (int)syscall(SYS_pidfd_getfd, process, pair[0], 0), pair[1] };
	int errnum = link->ours < 0 ? errno : 0;
	close_theirs(thread, pair[0]);
	return errnum;
}

// For one that will lie at `address`.
static struct message blank_message(uint64_t address, size_t count)
{
	return (struct message){ .header = { .msg_iov = (struct iovec *)(address + offsetof(struct message, data)),
					     .msg_iovlen = 1,
					     .msg_control = (void *)(address + offsetof(struct message, control)),
					     .msg_controllen = CMSG_SPACE(count * sizeof(int)) },
				 .data = { (void *)(address + offsetof(struct message, byte)), 1 } };
}

static int send_descriptors(int socket, const int *fds)
{
	struct message message = blank_message((uintptr_t)&message, arrlenu(fds));
	struct cmsghdr *control = (struct cmsghdr *)message.control;
	*control = (struct cmsghdr){ .cmsg_len = CMSG_LEN(arrlenu(fds) * sizeof *fds),
				     .cmsg_level = SOL_SOCKET,
				     .cmsg_type = SCM_RIGHTS };
	memcpy(CMSG_DATA(control), fds, arrlenu(fds) * sizeof *fds);
	return sendmsg(socket, &message.header, MSG_NOSIGNAL) < 0 ? errno : 0;
}

static int receive_descriptors(struct thread *thread, int64_t socket, size_t count, struct scratch scratch,
			       int **theirs)
{
	struct message message = blank_message(scratch.address, count);
	memcpy(scratch.memory, &message, sizeof message);
	int64_t result = thread_syscall(thread, SYS_recvmsg,
					(uint64_t[6]){ (uint64_t)socket, scratch.address, MSG_CMSG_CLOEXEC });
	if (result < 0)
		return (int)-result;
	memcpy(&message, scratch.memory, sizeof message);
	const struct cmsghdr *control = (const struct cmsghdr *)message.control;
	size_t got = control->cmsg_type == SCM_RIGHTS && control->cmsg_len >= CMSG_LEN(0)
			     ? (control->cmsg_len - CMSG_LEN(0)) / sizeof(int)
			     : 0;
	for (size_t i = 0; i < LESSER(got, count); i++)
		arrput(*theirs, ((const int *)CMSG_DATA(control))[i]);
	// The kernel drops the rest without saying why. A security module may also forbid them.
	return got < count ? EMFILE : 0;
}

// An abstract address is known in one network namespace only, and a sandbox may forbid connecting.
static int link_up(struct thread *thread, struct scratch scratch, struct link *link)
{
	int errnum = task_shares_namespace(thread->task, "net") ? link_by_address(thread, scratch, link) : ENETUNREACH;
	if (!errnum)
		return 0;
	close_theirs(thread, link->theirs);
	link->theirs = -1;
	return link_by_pair(thread, scratch, link);
}

int thread_give_descriptors(struct thread *thread, const int *ours, struct scratch scratch, int **theirs)
{
	struct link link = { -1, -1 };
	int errnum = arrlen(ours) > MOST_GIVEN_DESCRIPTORS ? E2BIG : link_up(thread, scratch, &link);
	if (!errnum)
		errnum = send_descriptors(link.ours, ours);
	if (!errnum)
		errnum = receive_descriptors(thread, link.theirs, arrlenu(ours), scratch, theirs);
	close_theirs(thread, link.theirs);
	descriptor_close(link.ours);
	return errnum;
}
