#include "tracee/inject.h"

#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

static long seccomp_filters(pid_t tid)
{
	SCOPED(free) char *status = file_read_setting("/proc/%d/status", tid);
	SCOPED(free) char *mode = status ? file_field(status, "Seccomp") : NULL;
	SCOPED(free) char *count = status ? file_field(status, "Seccomp_filters") : NULL;
	return !mode || text_equal(mode, "0") ? 0 : text_equal(mode, "2") && count ? strtol(count, NULL, 10) : -1;
}

// The filters that a program has inherited from perforate, or shares with it in one container, are known to be mild.
static bool is_safe(const struct thread *thread)
{
	long filters = seccomp_filters(thread->task->tid);
	return !filters || (filters > 0 && task_can_suspend_seccomp(thread->task)) ||
	       (filters > 0 && filters == seccomp_filters(getpid()) &&
		(!thread->space->tracee->was_attached || task_shares_namespace(thread->task, "mnt")));
}

bool thread_may_inject(struct thread *thread)
{
	if (thread->injection == INJECTION_UNKNOWN)
		thread->injection = is_safe(thread) ? INJECTION_SAFE : INJECTION_UNSAFE;
	return thread->injection == INJECTION_SAFE;
}

void thread_insist_on_injection(struct thread *thread)
{
	thread->injection = INJECTION_SAFE;
}

// The bytes need not be an instruction of the program's: the thread is stopped again before it runs the next.
static uint64_t borrow_syscall(const struct loaded *loaded)
{
	const struct binary *bin = loaded->module.binary;
	FOR_EACH(segment, bin->segments) {
		size_t size = 0;
		const uint8_t *code = binary_code(bin, segment->span.start, &size);
		const uint8_t *found = code ? memmem(code, size, arch.syscall, arch.syscall_size) : NULL;
		if (found)
			return segment->span.start + (uint64_t)(found - code) + loaded->module.bias;
	}
	return 0;
}

static uint64_t find_instruction(const struct address_space *space)
{
	uint64_t address = arrlen(space->arenas) ? arena_slot(space->arenas, SLOT_SYSCALL) : 0;
	for (size_t i = arrlenu(space->modules); !address && i--;) // The vdso and the loader come last, and are small.
		address = space->modules[i].module.is_piece ? 0 : borrow_syscall(&space->modules[i]);
	return address;
}

int64_t thread_syscall(struct thread *thread, long number, const uint64_t arguments[6])
{
	uint64_t instruction = find_instruction(thread->space);
	int64_t result;
	if (!thread_may_inject(thread))
		return -EPERM;
	if (!instruction || thread->keeps_stop || !task_syscall(thread->task, instruction, number, arguments, &result))
		return -ESRCH;
	meter_discard(thread->meter);
	return result;
}
