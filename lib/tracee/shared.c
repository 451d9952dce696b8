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

bool shared_map(struct thread *thread, struct shared *shared, int flags)
{
	int id = task_shares_namespace(thread->task, "ipc") ? shmget(IPC_PRIVATE, shared->size, 0700 | SHM_NORESERVE)
							    : -1;
	void *mapping = id < 0 ? MAP_FAILED : shmat(id, NULL, 0);
	if (id >= 0)
		shmctl(id, IPC_RMID, NULL); // Linux lets it be attached for as long as anyone has it.
	if (mapping == MAP_FAILED)
		return false;
	give_to_owner(id, thread->task->tid);
	int64_t address =
		thread_syscall(thread, SYS_shmat, (uint64_t[6]){ (uint64_t)id, shared->address, (uint64_t)flags });
	if (address < 0) {
		shmdt(mapping);
		return false;
	}
	shared->memory = mapping;
	shared->address = (uint64_t)address;
	thread_syscall(thread, SYS_madvise, (uint64_t[6]){ shared->address, shared->size, MADV_DONTFORK });
	return true;
}

bool shared_map_aside(struct thread *thread, struct shared *shared, int flags)
{
	const uint64_t left_to_program = UINT64_C(64) << 30, alignment = 2 << 20;
	struct address_space *space = thread->space;
	uint64_t *lowest = &space->lowest_shared;
	uint64_t top = arrlen(space->modules) ? arrlast(space->modules).module.span.start : 0;
	if (!*lowest && top > 2 * left_to_program)
		*lowest = top - left_to_program;
	if (*lowest > left_to_program) {
		shared->address = *lowest = (*lowest - shared->size) / alignment * alignment;
		if (shared_map(thread, shared, flags))
			return true;
	}
	shared->address = 0;
	return shared_map(thread, shared, flags);
}

void shared_unmap(struct thread *thread, struct shared *shared)
{
	if (shared->memory && thread)
		thread_syscall(thread, SYS_munmap, (uint64_t[6]){ shared->address, shared->size });
	if (shared->memory)
		shmdt(shared->memory);
	*shared = (struct shared){ 0 };
}
