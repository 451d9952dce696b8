#include "tracee/arena.h"

#include "base/text.h"
#include "tracee/inject.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>

enum { ARENA_SIZE = 256 << 10, LOWEST_ADDRESS = 64 << 10, ATTEMPTS = 8 };
enum { SLOTS_KEPT = 1024, OWNED_BY_PATCH = 1 };

static bool is_near(uint64_t start, struct span code)
{
	return GREATER(start + ARENA_SIZE, code.end) - LESSER(start, code.start) <= arch.near_range;
}

static struct arena *find_room(const struct address_space *space, struct span code)
{
	FOR_EACH(arena, space->arenas)
		if (is_near(arena->start, code) && (arena->vacant || arrlen(arena->owners) < ARENA_SIZE / SLOT_SIZE))
			return arena;
	return NULL;
}

// Below the code if possible: above a program lies its heap, and above the libraries the stack.
static uint64_t find_gap(const struct mapping *mappings, struct span code)
{
	uint64_t below = 0, gap_start = LOWEST_ADDRESS;
	FOR_EACH(mapping, mappings) {
		uint64_t start = mapping->span.start - ARENA_SIZE;
		if (mapping->span.start >= gap_start + ARENA_SIZE && !text_equal(mapping->path, "[stack]")) {
			if (start > code.start)
				return below || !is_near(start, code) ? below : start;
			below = is_near(start, code) ? start : below;
		}
		gap_start = mapping->span.end;
	}
	return below;
}

// The highest free place from `start` down, or 0 if that is out of reach.
static uint64_t find_gap_from(const struct mapping *mappings, uint64_t start, struct span code)
{
	start = start / ARENA_SIZE * ARENA_SIZE;
	for (size_t i = arrlenu(mappings); i-- && mappings[i].span.end > start;) {
		if (text_equal(mappings[i].path, "[stack]") && mappings[i].span.start < code.start)
			return 0; // Older kernels put the vDSO above the stack, which may grow this far.
		if (mappings[i].span.start < LOWEST_ADDRESS + ARENA_SIZE)
			return 0;
		start = LESSER(start, mappings[i].span.start - ARENA_SIZE);
	}
	return is_near(start, code) ? start : 0;
}

// The kernel puts each new mapping in the highest gap below the loader, so an arena next to a library would displace
// the libraries and mappings that come later. Returns a free place well below it that is still in reach, or 0.
static uint64_t find_distant_gap(const struct address_space *space, const struct mapping *mappings, struct span code)
{
	const struct loaded *loaded = space_module_at(space, code.start);
	if (!loaded || loaded->module.is_executable || code.start < 2 * arch.near_range)
		return 0;
	return find_gap_from(mappings, code.start - arch.near_range / 4 * 3, code);
}

// A program at a fixed address has only a few megabytes below it. The last resort is far above it, where its heap
// may grow. malloc goes on with mmap if the heap gets there.
static uint64_t find_gap_above_heap(const struct mapping *mappings, struct span code)
{
	return code.start < arch.near_range ? find_gap_from(mappings, code.start + arch.near_range / 8 * 7, code) : 0;
}

static struct arena *map_arena(struct thread *thread, struct span code)
{
	struct address_space *space = thread->space;
	int64_t result = -EEXIST;
	for (int attempt = 0; attempt < ATTEMPTS && result == -EEXIST; attempt++) { // Other threads map memory too.
		SCOPED(mappings_free) struct mapping *mappings = mappings_read(thread->task);
		uint64_t flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;
		uint64_t start = find_distant_gap(space, mappings, code);
		if (!start)
			start = find_gap(mappings, code);
		if (!start)
			start = find_gap_above_heap(mappings, code);
		if (!start)
			return NULL;
		result = thread_syscall(thread, SYS_mmap,
					(uint64_t[6]){ start, ARENA_SIZE, PROT_READ | PROT_EXEC, flags, UINT64_MAX });
	}
	if (result < 0)
		return NULL;
	struct arena arena = { .start = (uint64_t)result };
	struct relocated empty;
	arch_empty_crossing(&empty);
	task_write(thread->task, arena_slot(&arena, SLOT_EMPTY_INTERVAL), empty.code, empty.size);
	task_write(thread->task, arena_slot(&arena, SLOT_SYSCALL), arch.syscall, arch.syscall_size);
	while (arrlen(arena.owners) < FIRST_FREE_SLOT)
		arrput(arena.owners, 0);
	arrput(space->arenas, arena);
	space->layout_generation = ++space->generation;
	return &arrlast(space->arenas);
}

bool arena_ensure_near(struct thread *thread, struct span code)
{
	return find_room(thread->space, code) || map_arena(thread, code);
}

void arena_fill_with_traps(struct thread *thread, struct span code)
{
	struct arena *arena = find_room(thread->space, code);
	if (!arena || arena->has_traps)
		return;
	size_t used = arrlenu(arena->owners) * SLOT_SIZE;
	SCOPED(free) uint8_t *traps = reallocate(NULL, ARENA_SIZE);
	memcpy(traps, arch.trap, arch.trap_size);
	for (size_t filled = arch.trap_size; filled < ARENA_SIZE; filled *= 2)
		memcpy(traps + filled, traps, LESSER(filled, ARENA_SIZE - filled));
	arena->has_traps = task_write(thread->task, arena->start + used, traps, ARENA_SIZE - used);
}

uint64_t arena_take_slot(struct thread *thread, uint64_t address)
{
	struct span code = { address, address };
	struct arena *arena = arena_ensure_near(thread, code) ? find_room(thread->space, code) : NULL;
	if (!arena)
		return 0;
	if (!arena->vacant) {
		arrput(arena->owners, address);
		return arena_slot(arena, arrlenu(arena->owners) - 1);
	}
	size_t index = FIRST_FREE_SLOT;
	while (arena->owners[index])
		index++;
	arena->owners[index] = address;
	arena->vacant--;
	return arena_slot(arena, index);
}

// Some slots are always left, since a trap cannot do without one.
static uint64_t take_run(struct arena *arena, size_t count)
{
	size_t start = FIRST_FREE_SLOT, run = 0;
	for (size_t i = start; arena->vacant >= count && i < arrlenu(arena->owners) && run < count; i++) {
		run = arena->owners[i] ? 0 : run + 1;
		start = i + 1 - run;
	}
	if (run == count) {
		arena->vacant -= count;
	} else if (arrlenu(arena->owners) + count + SLOTS_KEPT <= ARENA_SIZE / SLOT_SIZE) {
		start = arrlenu(arena->owners);
		arrsetlen(arena->owners, start + count);
	} else {
		return 0;
	}
	for (size_t i = 0; i < count; i++)
		arena->owners[start + i] = OWNED_BY_PATCH;
	return arena_slot(arena, start);
}

uint64_t arena_take_room(struct thread *thread, uint64_t address, size_t size)
{
	struct span code = { address, address };
	size_t count = (size + SLOT_SIZE - 1) / SLOT_SIZE;
	FOR_EACH(arena, thread->space->arenas) {
		uint64_t room = is_near(arena->start, code) ? take_run(arena, count) : 0;
		if (room)
			return room;
	}
	struct arena *fresh = map_arena(thread, code);
	return fresh ? take_run(fresh, count) : 0;
}

static struct arena *arena_around(const struct address_space *space, uint64_t address)
{
	FOR_EACH(arena, space->arenas)
		if (address >= arena->start && address < arena_slot(arena, arrlenu(arena->owners)))
			return arena;
	return NULL;
}

bool arenas_hold(const struct address_space *space, uint64_t address)
{
	return arena_around(space, address);
}

void arena_free_slot(struct address_space *space, uint64_t slot)
{
	struct arena *arena = arena_around(space, slot);
	if (!arena)
		return;
	arena->owners[(slot - arena->start) / SLOT_SIZE] = 0;
	arena->vacant++;
}

uint64_t arena_owner(const struct address_space *space, uint64_t pc)
{
	const struct arena *arena = arena_around(space, pc);
	return arena ? arena->owners[(pc - arena->start) / SLOT_SIZE] : 0;
}

uint64_t arena_empty_interval(const struct address_space *space)
{
	return arrlen(space->arenas) ? arena_slot(space->arenas, SLOT_EMPTY_INTERVAL) : 0;
}

uint64_t arena_empty_interval_trap(const struct address_space *space)
{
	struct relocated empty;
	arch_empty_crossing(&empty);
	return arrlen(space->arenas) ? arena_empty_interval(space) + empty.size - arch.trap_size : 0;
}

uint64_t arena_scratch(const struct address_space *space)
{
	return arrlen(space->arenas) ? arena_slot(space->arenas, SLOT_SCRATCH) : 0;
}

void arenas_unmap(struct thread *thread)
{
	while (arrlen(thread->space->arenas)) {
		struct arena arena = arrpop(thread->space->arenas);
		arrfree(arena.owners);
		thread_syscall(thread, SYS_munmap, (uint64_t[6]){ arena.start, ARENA_SIZE });
	}
}

void arenas_forget_unmapped(struct address_space *space, const struct mapping *mappings)
{
	for (size_t i = arrlenu(space->arenas); i--;) {
		struct arena *arena = &space->arenas[i];
		size_t before = COUNT_UP_TO(mappings, arena->start);
		if (before && mappings[before - 1].executable && span_holds(mappings[before - 1].span, arena->start))
			continue;
		FOR_EACH(owner, arena->owners)
			if (*owner > OWNED_BY_PATCH)
				breakpoint_at(space, *owner)->slot = 0;
		arrfree(arena->owners);
		arrdel(space->arenas, i);
	}
}
