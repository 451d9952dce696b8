#include "patch/segments.h"

#include "patch/settings.h"

enum { FIRST_SIZE = 1 << 20, SIZE_PER_REGION = 512, LARGEST_GROWTH = 64 << 20 };

static const void *find(const struct memory_view *view, uint64_t address, size_t size)
{
	const struct patch_space *own = (const struct patch_space *)view;
	FOR_EACH(segment, own->segments)
		if (address - segment->address < segment->size && size <= segment->size - (address - segment->address))
			return segment->memory + (address - segment->address);
	return NULL;
}

void segments_init(struct patch_space *own, const struct patch_run *run)
{
	own->view = (struct memory_view){ .find = find, .region_count = &run->region_count };
}

// In the lower half of the zone if it can, where blocks must lie.
static bool add_segment(struct thread *thread, size_t size)
{
	struct patch_space *own = patches_of(thread->space);
	struct shared segment = { .address = own->blocks + own->view.size,
				  .size = (size + FIRST_SIZE - 1) / FIRST_SIZE * FIRST_SIZE };
	bool fits = arch.has_block_register && own->view.size + segment.size <= ZONE_SIZE / 2;
	if (!(fits && shared_map(thread, &segment, 0)) && !shared_map_aside(thread, &segment, 0))
		return false;
	*(struct segment_header *)segment.memory = (struct segment_header){ BLOCK_ALIGNMENT, segment.size };
	arrput(own->segments, segment);
	own->view.size += segment.size;
	if (own->shared)
		PUBLISH(own->shared->segment, (struct segment_header *)segment.address);
	return true;
}

bool segments_grow(struct thread *thread, size_t size)
{
	const struct patch_space *own = patches_of(thread->space);
	const struct shared *newest = &arrlast(own->segments);
	struct segment_header *header = (struct segment_header *)newest->memory;
	// The program may have written over these, and would then ask for ever.
	if (size > ZONE_SIZE / 2 || READ_ONCE(header->size) != newest->size ||
	    (uintptr_t)READ_ONCE(own->shared->segment) != newest->address)
		return false;
	uint64_t used = READ_ONCE(header->used);
	return (used <= newest->size && size <= newest->size - used) ||
	       add_segment(thread, GREATER(size + BLOCK_ALIGNMENT, LESSER(own->view.size, (size_t)LARGEST_GROWTH)));
}

// Writing through the program's page tables fills them, so that its threads take no faults there.
void *segments_allocate(struct thread *thread, size_t size, uint64_t *address)
{
	const struct patch_space *own = patches_of(thread->space);
	size = (size + BLOCK_ALIGNMENT - 1) / BLOCK_ALIGNMENT * BLOCK_ALIGNMENT;
	do {
		const struct shared *newest = &arrlast(own->segments);
		uint64_t start =
			__atomic_fetch_add(&((struct segment_header *)newest->memory)->used, size, __ATOMIC_RELAXED);
		if (start > newest->size || size > newest->size - start)
			continue;
		SCOPED(free) void *zeroes = allocate(size, 1);
		*address = newest->address + start;
		return start && start % BLOCK_ALIGNMENT == 0 && task_write(thread->task, *address, zeroes, size)
			       ? newest->memory + start
			       : NULL;
	} while (segments_grow(thread, size));
	return NULL;
}

bool segments_start(struct thread *thread)
{
	struct patch_space *own = patches_of(thread->space);
	const struct tracee *tracee = thread->space->tracee;
	const struct patch_run *run = run_of(tracee);
	if (own->shared)
		return true;
	if (!own->run_counts.address) {
		own->run_counts = (struct shared){ .id = run->run_counts.id, .size = run->run_counts.size };
		if (!shared_attach_aside(thread, &own->run_counts, 0))
			return false;
	}
	if (!own->segments && !add_segment(thread, FIRST_SIZE / 2 + run->region_count * SIZE_PER_REGION))
		return false;
	struct runtime_space *space = segments_allocate(thread, sizeof *space, &own->shared_address);
	if (!space)
		return false;
	settings_describe(run, account_settings(tracee->options.account), space, own->shared_address);
	space->family.settings.run = (struct run_counts *)own->run_counts.address;
	space->segment = (struct segment_header *)own->segments->address;
	space->pointer_guard = thread->space->pointer_guard;
	own->shared = space;
	segments_note_modules(thread->space);
	return true;
}

void segments_note_modules(const struct address_space *space)
{
	struct runtime_space *shared = patches_of(space)->shared;
	if (!shared)
		return;
	shared->has_c_library = space->has_c_library;
	// A goroutine may be asleep while its thread is stopped for another.
	shared->is_go = shared->meter.keeps_stops = space->is_go;
}

void segments_unmap(struct patch_space *own, struct thread *thread)
{
	FOR_EACH(segment, own->segments)
		shared_unmap(thread, segment);
	arrfree(own->segments);
	shared_unmap(thread, &own->run_counts);
	own->shared = NULL;
	own->watches.table = own->call_sites.table = NULL;
	hmfree(own->call_sites.known);
	own->readable = NULL;
	own->stack_table = NULL;
	own->view.size = 0;
}
