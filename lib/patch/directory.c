#include "patch/directory.h"

#include "tracee/inject.h"

#include <sys/mman.h>
#include <sys/syscall.h>

// Far from where the kernel puts a program's mappings.
#define FIRST_ZONE UINT64_C(0x6e5a00000000)

static uint64_t entry_of(const struct thread *thread, uint64_t pointer)
{
	return patches_of(thread->space)->blocks + directory_index(pointer) * sizeof(struct directory_entry);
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

const char *directory_prepare(const struct thread *thread)
{
	return arch.has_block_register && arch_block_pointer(task_regs(thread->task))
		       ? "the program uses the gs base itself"
		       : NULL;
}

bool directory_leads_to_block(struct thread *thread)
{
	uint64_t pointer = arch_block_pointer(task_regs(thread->task));
	return pointer &&
	       pointer == (arch.has_block_register ? state_of(thread)->place.address : state_of(thread)->listed_as);
}

static bool is_contested(const struct thread *thread, uint64_t pointer)
{
	FOR_EACH(each, thread->space->threads) {
		const struct patch_thread *other = state_of(*each);
		if (*each != thread &&
		    (other->inherited == pointer ||
		     (other->listed_as && entry_of(thread, other->listed_as) == entry_of(thread, pointer))))
			return true;
	}
	return false;
}

bool directory_enter(struct thread *thread)
{
	struct patch_thread *state = state_of(thread);
	uint64_t pointer = arch_block_pointer(task_regs(thread->task)), key = ~pointer;
	if (arch.has_block_register) {
		arch_set_block_pointer(task_change_regs(thread->task), state->place.address);
		return true;
	}
	directory_withdraw(thread);
	if (pointer && pointer != state->inherited && !is_contested(thread, pointer) &&
	    task_write(thread->task, entry_of(thread, pointer) + offsetof(struct directory_entry, block),
		       &state->place.address, sizeof state->place.address) &&
	    task_write(thread->task, entry_of(thread, pointer), &key, sizeof key))
		state->listed_as = pointer;
	return state->listed_as;
}

// A thread that has died has no memory to write through.
void directory_withdraw(struct thread *thread)
{
	uint64_t none = 0;
	FOR_EACH(writer, thread->space->threads)
		if (state_of(thread)->listed_as &&
		    task_write((*writer)->task, entry_of(thread, state_of(thread)->listed_as), &none, sizeof none))
			break;
	state_of(thread)->listed_as = 0;
}

void directory_note_sharing(struct thread *parent, struct thread *child)
{
	if (arch.has_block_register)
		return;
	state_of(child)->inherited = arch_block_pointer(task_regs(parent->task));
	directory_withdraw(parent);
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
}
