#include "tracee/shared.h"

#include "base/text.h"
#include "tracee/inject.h"

#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static void give_to_owner(int id, pid_t tid)
{
	SCOPED(free) char *path = text_format("/proc/%d", tid);
	struct stat status;
	struct shmid_ds segment;
	if (stat(path, &status) != 0 || status.st_uid == geteuid() || shmctl(id, IPC_STAT, &segment) != 0)
		return;
	segment.shm_perm.uid = status.st_uid;
	shmctl(id, IPC_SET, &segment);
}

bool shared_create(struct shared *shared)
{
	shared->id = shmget(IPC_PRIVATE, shared->size, 0700 | SHM_NORESERVE);
	void *mapping = shared->id < 0 ? MAP_FAILED : shmat(shared->id, NULL, 0);
	if (shared->id >= 0)
		shmctl(shared->id, IPC_RMID, NULL); // Linux lets it be attached for as long as anyone has it.
	shared->memory = mapping == MAP_FAILED ? NULL : mapping;
	return shared->memory;
}

static bool attach(struct thread *thread, struct shared *shared, int flags)
{
	int64_t address = -1;
	if (task_shares_namespace(thread->task, "ipc")) {
		give_to_owner(shared->id, thread->task->tid);
		address = thread_syscall(thread, SYS_shmat,
					 (uint64_t[6]){ (uint64_t)shared->id, shared->address, (uint64_t)flags });
	}
	shared->address = address < 0 ? 0 : (uint64_t)address;
	if (shared->address)
		thread_syscall(thread, SYS_madvise, (uint64_t[6]){ shared->address, shared->size, MADV_DONTFORK });
	return shared->address;
}

uint64_t shared_address_aside(struct address_space *space, size_t size)
{
	const uint64_t left_to_program = UINT64_C(64) << 30, alignment = 2 << 20;
	uint64_t *lowest = &space->lowest_shared;
	uint64_t top = arrlen(space->modules) ? arrlast(space->modules).module.span.start : 0;
	if (!*lowest && top > 2 * left_to_program)
		*lowest = top - left_to_program;
	return *lowest > left_to_program ? *lowest = (*lowest - size) / alignment * alignment : 0;
}

// A failure leaves the address at 0, which lets the kernel choose.
bool shared_attach_aside(struct thread *thread, struct shared *shared, int flags)
{
	shared->address = shared_address_aside(thread->space, shared->size);
	return (shared->address && attach(thread, shared, flags)) || attach(thread, shared, flags);
}

bool shared_attach_again(struct thread *thread, struct shared *shared, int flags)
{
	uint64_t *lowest = &thread->space->lowest_shared;
	if (!attach(thread, shared, flags))
		return false;
	if (shared_address_aside(thread->space, 0) && shared->address < *lowest)
		*lowest = shared->address;
	return true;
}

static bool map_by(bool (*how)(struct thread *, struct shared *, int), struct thread *thread, struct shared *shared,
		   int flags)
{
	if (shared_create(shared) && !how(thread, shared, flags))
		shmdt(TAKE(shared->memory));
	return shared->memory;
}

bool shared_map(struct thread *thread, struct shared *shared, int flags)
{
	return map_by(attach, thread, shared, flags);
}

bool shared_map_aside(struct thread *thread, struct shared *shared, int flags)
{
	return map_by(shared_attach_aside, thread, shared, flags);
}

void shared_unmap(struct thread *thread, struct shared *shared)
{
	if (shared->address && thread)
		thread_syscall(thread, SYS_munmap, (uint64_t[6]){ shared->address, shared->size });
	if (shared->memory)
		shmdt(shared->memory);
	*shared = (struct shared){ 0 };
}
