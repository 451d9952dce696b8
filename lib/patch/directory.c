#include "patch/directory.h"

#include "tracee/inject.h"

#include <sys/mman.h>
#include <sys/syscall.h>

// Far from where the kernel puts a program's mappings.
#define FIRST_ZONE UINT64_C(0x6e5a00000000)

#define USES_REGISTER "the program uses the gs base itself"
#define UNWRITABLE "the directory of threads could not be written in the program"

static uint64_t entry_of(const struct thread *thread)
{
	return patches_of(thread->space)->blocks +
	       directory_index(~state_of(thread)->key) * sizeof(struct directory_entry);
}

// It is not reserved. What the program maps there later stays the program's, and threads then trap.
static uint64_t find_zone(const struct thread *thread)
{
	SCOPED(mappings_free) struct mapping *mappings = mappings_read(thread->task);
	uint64_t zone = FIRST_ZONE;
	for (size_t i = arrlenu(mappings); i-- && zone > ZONE_SIZE;)
		if (spans_overlap(mappings[i].span, (struct span){ zone, zone + ZONE_SIZE }))
			zone = GREATER(mappings[i].span.start / ZONE_SIZE, UINT64_C(2)) * ZONE_SIZE - ZONE_SIZE;
	return zone;
}

static uint64_t map_directory(struct thread *thread)
{
	int64_t address =
		thread_syscall(thread, SYS_mmap,
			       (uint64_t[6]){ shared_address_aside(thread->space, DIRECTORY_SIZE), DIRECTORY_SIZE,
					      PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, UINT64_MAX });
	return address > 0 && thread_syscall(thread, SYS_madvise,
					     (uint64_t[6]){ (uint64_t)address, DIRECTORY_SIZE, MADV_WIPEONFORK }) == 0
		       ? (uint64_t)address
		       : 0;
}

bool directory_choose(struct thread *thread)
{
	struct patch_space *own = patches_of(thread->space);
	if (!own->blocks)
		own->blocks = arch.has_block_register ? find_zone(thread) : map_directory(thread);
	return own->blocks;
}

// The pages are written once, so that a stub takes no fault for reading them. A forked child has none of them.
const char *directory_prepare(struct thread *thread)
{
	struct patch_space *own = patches_of(thread->space);
	if (arch.has_block_register)
		return arch_block_pointer(task_regs(thread->task)) ? USES_REGISTER : NULL;
	if (!own->has_directory_pages && directory_choose(thread)) {
		SCOPED(free) void *zeroes = allocate(DIRECTORY_SIZE, 1);
		own->has_directory_pages = task_write(thread->task, own->blocks, zeroes, DIRECTORY_SIZE);
	}
	return own->has_directory_pages ? NULL : UNWRITABLE;
}

void directory_note_pointer(struct thread *thread)
{
	struct patch_thread *state = state_of(thread);
	uint64_t key = arch.has_block_register ? 0 : ~arch_block_pointer(task_regs(thread->task));
	if (key == state->key)
		return;
	directory_withdraw(thread);
	state->key = key;
	FOR_EACH(other, thread->space->threads)
		if (state_of(*other)->key == key)
			directory_withdraw(*other);
}

static const char *find_conflict(const struct thread *thread)
{
	FOR_EACH(other, thread->space->threads) {
		if (*other != thread && state_of(*other)->key == state_of(thread)->key)
			return "threads share a thread pointer, as they do in Go without cgo";
		if (state_of(*other)->is_listed && entry_of(*other) == entry_of(thread))
			return "two threads' thread pointers have the same hash";
	}
	return NULL;
}

const char *directory_enter(struct thread *thread)
{
	struct patch_thread *state = state_of(thread);
	if (arch.has_block_register) {
		arch_set_block_pointer(task_change_regs(thread->task), state->place.address);
		return NULL;
	}
	directory_note_pointer(thread);
	const char *conflict = find_conflict(thread);
	if (conflict)
		return conflict;
	state->is_listed = task_write(thread->task, entry_of(thread) + offsetof(struct directory_entry, block),
				      &state->place.address, sizeof state->place.address) &&
			   task_write(thread->task, entry_of(thread), &state->key, sizeof state->key);
	return state->is_listed ? NULL : UNWRITABLE;
}

const char *directory_renew(struct thread *thread, bool stub_has_trapped)
{
	const struct patch_thread *state = state_of(thread);
	if (arch.has_block_register)
		return stub_has_trapped || arch_block_pointer(task_regs(thread->task)) != state->place.address
			       ? USES_REGISTER
			       : NULL;
	directory_note_pointer(thread);
	if (!state->is_listed)
		return directory_enter(thread);
	return stub_has_trapped ? "the program wrote over perforate's records" : NULL;
}

// A thread that has died has no memory to write through.
void directory_withdraw(struct thread *thread)
{
	uint64_t none = 0;
	if (!state_of(thread)->is_listed)
		return;
	state_of(thread)->is_listed = false;
	FOR_EACH(writer, thread->space->threads)
		if (task_write((*writer)->task, entry_of(thread), &none, sizeof none))
			break;
}

void directory_disown(struct thread *thread)
{
	if (!arch.has_block_register)
		directory_withdraw(thread);
	else if (patches_of(thread->space)->blocks && arch_block_pointer(task_regs(thread->task)) / ZONE_SIZE ==
							      patches_of(thread->space)->blocks / ZONE_SIZE)
		arch_set_block_pointer(task_change_regs(thread->task), 0);
}

void directory_unmap(struct thread *thread)
{
	struct patch_space *own = patches_of(thread->space);
	if (own->blocks && !arch.has_block_register)
		thread_syscall(thread, SYS_munmap, (uint64_t[6]){ own->blocks, DIRECTORY_SIZE });
	own->blocks = 0;
	own->has_directory_pages = false;
}
