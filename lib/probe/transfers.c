#include "probe/transfers.h"

#include "base/text.h"
#include "probe/timeouts.h"
#include "tracee/inject.h"

#include <linux/major.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>

// /dev/zero, /dev/full, /dev/random and /dev/urandom fill the whole buffer unless they are interrupted.
static bool is_endless(const struct task *task, uint64_t fd)
{
	enum { ZERO = 5, FULL = 7, URANDOM = 9 };
	struct stat status;
	SCOPED(free) char *path = text_format("/proc/%d/fd/%d", task->tid, (int)fd);
	if (stat(path, &status) != 0 || !S_ISCHR(status.st_mode) || major(status.st_rdev) != MEM_MAJOR)
		return false;
	return minor(status.st_rdev) == ZERO || (minor(status.st_rdev) >= FULL && minor(status.st_rdev) <= URANDOM);
}

// What is left of the buffer that `done` bytes reach into. Empty at the end, and for other system calls.
static struct span next_piece(struct thread *thread, const struct regs *call, uint64_t done)
{
	long number = arch_syscall_in_progress(call);
	uint64_t address = arch_syscall_argument(call, 1), count = arch_syscall_argument(call, 2);
	struct msghdr message;
	if (number == SYS_getrandom) {
		count = address;
		address = arch_syscall_argument(call, 0);
	}
	if (number == SYS_write || number == SYS_sendto || number == SYS_getrandom ||
	    (number == SYS_read && done < count && is_endless(thread->task, arch_syscall_argument(call, 0))))
		return (struct span){ address + LESSER(done, count), address + count };
	if (number == SYS_sendmsg && task_read(thread->task, address, &message, sizeof message)) {
		address = (uintptr_t)message.msg_iov;
		count = message.msg_iovlen;
	} else if (number != SYS_writev) {
		count = 0;
	}
	struct iovec buffer;
	for (uint64_t i = 0; i < count && task_read(thread->task, address + i * sizeof buffer, &buffer, sizeof buffer);
	     i++) {
		if (done < buffer.iov_len)
			return (struct span){ (uintptr_t)buffer.iov_base + done,
					      (uintptr_t)buffer.iov_base + buffer.iov_len };
		done -= buffer.iov_len;
	}
	return (struct span){ 0 };
}

static bool continue_transfer(struct thread *thread)
{
	struct transfer *transfer = &thread->transfer;
	const struct regs *call = task_regs(thread->task);
	long number = arch_syscall_in_progress(call);
	struct span piece =
		(int64_t)arch_result(call) > 0 ? next_piece(thread, call, arch_result(call)) : (struct span){ 0 };
	if (piece.start == piece.end || thread->space->tracee->hurrying)
		return false;
	bool sends = number == SYS_sendto || number == SYS_sendmsg;
	long rest = sends ? SYS_sendto : number == SYS_writev ? SYS_write : number;
	if (rest != number && !thread_may_inject(thread))
		return false;
	*transfer = (struct transfer){ .call = *call, .size = piece.end - piece.start, .is_active = true };
	uint64_t flags = sends ? arch_syscall_argument(call, number == SYS_sendto ? 3 : 2) : 0;
	uint64_t to_file[6] = { arch_syscall_argument(call, 0), piece.start, transfer->size, flags },
		 for_random[6] = { piece.start, transfer->size, arch_syscall_argument(call, 2) };
	arch_prepare_syscall(task_change_regs(thread->task), arch_pc(call) - arch.syscall_size, rest,
			     number == SYS_getrandom ? for_random : to_file);
	return true;
}

// Where a call has to be inferred, a handler's return to the end of one looks like a new one.
static bool is_back_from_handler(struct thread *thread)
{
	const struct regs *now = task_regs(thread->task), *then = &thread->interrupted;
	return arch_pc(now) == arch_pc(then) && arch_sp(now) == arch_sp(then) &&
	       arch_result(now) == arch_result(then) && !thread->task->sleep;
}

bool transfer_undo_interruption(struct thread *thread)
{
	if (arch.forgets_syscall && is_back_from_handler(thread))
		return false;
	timeout_restart_syscall(thread);
	return continue_transfer(thread);
}

void transfer_note_stop(struct thread *thread, enum stop_kind kind)
{
	struct transfer *transfer = &thread->transfer;
	if (!transfer->is_active)
		return;
	if (kind == STOP_SYSCALL && !transfer->is_inside) {
		transfer->is_inside = true;
		return;
	}
	int64_t written = kind == STOP_SYSCALL ? (int64_t)arch_result(task_regs(thread->task)) : 0;
	arch_set_result(&transfer->call, arch_result(&transfer->call) + (uint64_t)GREATER(written, 0));
	*task_change_regs(thread->task) = transfer->call;
	transfer->is_active = false;
	if (written == (int64_t)transfer->size)
		continue_transfer(thread);
}
