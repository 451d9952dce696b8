#include "patch/directory.h"

#include "tracee/inject.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#define DIRECTORY (RING_ZONE - DIRECTORY_SIZE)

static uint64_t entry_of(uint64_t pointer)
{
	return DIRECTORY + directory_index(pointer) * sizeof(struct directory_entry);
}

static bool map_directory(struct thread *thread)
{
	uint64_t flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;
	if (patches_of(thread->space)->has_directory)
		return true;
	// Written to, so that it is not shared zeroes, and stubs take no fault for it.
	SCOPED(free) void *zeroes = allocate(DIRECTORY_SIZE, 1);
	patches_of(thread->space)->has_directory =
		thread_syscall(thread, SYS_mmap,
			       (uint64_t[6]){ DIRECTORY, DIRECTORY_SIZE, PROT_READ, flags, UINT64_MAX }) ==
			(int64_t)DIRECTORY &&
		thread_syscall(thread, SYS_madvise, (uint64_t[6]){ DIRECTORY, DIRECTORY_SIZE, MADV_WIPEONFORK }) == 0 &&
		task_write(thread->task, DIRECTORY, zeroes, DIRECTORY_SIZE);
	return patches_of(thread->space)->has_directory;
}

const char *directory_prepare(struct thread *thread)
{
	if (arch.has_ring_register)
		return arch_ring_pointer(task_regs(thread->task)) ? "the program uses the gs base itself" : NULL;
	return thread_may_inject(thread) && !map_directory(thread) ? "memory could not be shared with the program"
								   : NULL;
}

bool directory_leads_to_ring(struct thread *thread)
{
	uint64_t pointer = arch_ring_pointer(task_regs(thread->task));
	return pointer && pointer == (arch.has_ring_register ? ring_of(thread)->address : ring_of(thread)->listed_as);
}

static bool is_contested(const struct thread *thread, uint64_t pointer)
{
	FOR_EACH(each, thread->space->threads) {
		const struct ring *other = ring_of(*each);
		if (*each != thread && (other->inherited == pointer ||
					(other->listed_as && entry_of(other->listed_as) == entry_of(pointer))))
			return true;
	}
	return false;
}

bool directory_enter(struct thread *thread)
{
	struct ring *ring = ring_of(thread);
	uint64_t pointer = arch_ring_pointer(task_regs(thread->task)), key = ~pointer;
	if (arch.has_ring_register) {
		arch_set_ring_pointer(task_change_regs(thread->task), ring->address);
		return true;
	}
	directory_withdraw(thread);
	if (pointer && pointer != ring->inherited && !is_contested(thread, pointer) &&
	    task_write(thread->task, entry_of(pointer) + offsetof(struct directory_entry, ring), &ring->address,
		       sizeof ring->address) &&
	    task_write(thread->task, entry_of(pointer), &key, sizeof key))
		ring->listed_as = pointer;
	return ring->listed_as;
}

// A thread that has died has no memory to write through.
void directory_withdraw(struct thread *thread)
{
	uint64_t none = 0;
	FOR_EACH(writer, thread->space->threads)
		if (ring_of(thread)->listed_as &&
		    task_write((*writer)->task, entry_of(ring_of(thread)->listed_as), &none, sizeof none))
			break;
	ring_of(thread)->listed_as = 0;
}

void directory_note_sharing(struct thread *parent, struct thread *child)
{
	if (arch.has_ring_register)
		return;
	ring_of(child)->inherited = arch_ring_pointer(task_regs(parent->task));
	directory_withdraw(parent);
}

void directory_disown(struct thread *thread)
{
	if (!arch.has_ring_register)
		directory_withdraw(thread);
	else if (arch_ring_pointer(task_regs(thread->task)) >> 32 == RING_ZONE >> 32)
		arch_set_ring_pointer(task_change_regs(thread->task), 0);
}

void directory_unmap(struct thread *thread)
{
	if (patches_of(thread->space)->has_directory)
		thread_syscall(thread, SYS_munmap, (uint64_t[6]){ DIRECTORY, DIRECTORY_SIZE });
	patches_of(thread->space)->has_directory = false;
}
