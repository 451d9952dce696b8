#include "patch/tables.h"

#include "patch/segments.h"

enum { FIRST_WATCHES = 256, FIRST_STACKS = 64 };

void tables_tell(const struct thread *thread)
{
	if (block_of(thread))
		PUBLISH(block_of(thread)->news, ++state_of(thread)->news);
}

static void list_watch(struct patch_space *own, struct address_pair watch)
{
	for (size_t i = 0; i < own->watch_room; i++) {
		struct watch *entry = &own->watch_table->watches[(watch_hash(watch.key) + i) % own->watch_room];
		if (READ_ONCE(entry->address))
			continue;
		entry->has_probe = watch.value;
		PUBLISH(entry->address, watch.key);
		own->watches_listed++;
		return;
	}
}

// Threads may still be reading the former one, which stays as it is.
static bool replace_watch_table(struct thread *thread)
{
	struct patch_space *own = patches_of(thread->space);
	size_t room = FIRST_WATCHES;
	uint64_t address;
	while (room < 8 * hmlenu(own->watches))
		room *= 2;
	struct watch_table *table = segments_allocate(thread, sizeof *table + room * sizeof *table->watches, &address);
	if (!table)
		return false;
	table->mask = room - 1;
	own->watch_table = table;
	own->watch_room = room;
	own->watches_listed = 0;
	for (ptrdiff_t i = 0; i < hmlen(own->watches); i++)
		list_watch(own, own->watches[i]);
	PUBLISH(own->shared->watches, (struct watch_table *)address);
	return true;
}

bool tables_start(struct thread *thread)
{
	return patches_of(thread->space)->watch_table || replace_watch_table(thread);
}

bool tables_add_watch(struct thread *thread, uint64_t address, bool has_probe)
{
	struct patch_space *own = patches_of(thread->space);
	if (hmgeti(own->watches, address) >= 0) // Another thread has asked first.
		return true;
	hmput(own->watches, address, has_probe);
	if (own->watches_listed >= own->watch_room / 4)
		return replace_watch_table(thread);
	list_watch(own, (struct address_pair){ address, has_probe });
	return true;
}

// Those without a probe go too, as code may come there.
void tables_forget_watches(struct address_space *space, struct span span)
{
	struct patch_space *own = patches_of(space);
	for (size_t i = 0; own->watch_table && i < own->watch_room; i++) {
		struct watch *entry = &own->watch_table->watches[i];
		if (span_holds(span, READ_ONCE(entry->address)))
			PUBLISH(entry->address, WATCH_DELETED);
	}
	for (ptrdiff_t i = hmlen(own->watches); i--;) {
		uint64_t address = own->watches[i].key;
		if (span_holds(span, address))
			(void)hmdel(own->watches, address);
	}
}

bool tables_publish_stacks(struct thread *thread)
{
	const struct address_space *space = thread->space;
	struct patch_space *own = patches_of(space);
	size_t count = arrlenu(space->stacks);
	uint64_t address = 0;
	if (!own->shared || own->stacks_seen == space->stacks_generation)
		return true;
	if (count > own->stack_room || !own->stack_table) {
		size_t room = GREATER(2 * count, (size_t)FIRST_STACKS);
		struct stack_table *table =
			segments_allocate(thread, sizeof *table + room * sizeof *table->stacks, &address);
		if (!table)
			return false;
		own->stack_table = table;
		own->stack_room = room;
	}
	PUBLISH(own->shared->stacks_version, ++own->stacks_version);
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	for (size_t i = 0; i < count; i++)
		own->stack_table->stacks[i] = (struct runtime_stack){ .span = space->stacks[i].span,
								      .id = space->stacks[i].id,
								      .shared_thread = !space->stacks[i].announced };
	own->stack_table->count = count;
	if (address)
		PUBLISH(own->shared->stacks, (struct stack_table *)address);
	PUBLISH(own->shared->stacks_version, ++own->stacks_version);
	own->stacks_seen = space->stacks_generation;
	FOR_EACH(each, space->threads)
		tables_tell(*each);
	return true;
}

// Go never unmaps its heap, nor frees the record of a goroutine.
void tables_note_goroutine(struct thread *thread, uint64_t goroutine)
{
	struct patch_space *own = patches_of(thread->space);
	for (size_t i = 0; i < GO_HEAPS; i++)
		if (span_holds(own->go_heaps[i], goroutine))
			return;
	SCOPED(mappings_free) struct mapping *mappings = mappings_read(thread->task);
	size_t below = COUNT_UP_TO(mappings, goroutine);
	for (size_t i = 0; below && i < GO_HEAPS; i++) {
		struct span *heap = &own->go_heaps[i], mapping = mappings[below - 1].span;
		if (heap->end && (mapping.start > heap->end || mapping.end < heap->start))
			continue;
		*heap = (struct span){ heap->end ? LESSER(heap->start, mapping.start) : mapping.start,
				       GREATER(heap->end, mapping.end) };
		PUBLISH(own->shared->go_heaps[i].start, heap->start);
		PUBLISH(own->shared->go_heaps[i].end, heap->end);
		return;
	}
}
