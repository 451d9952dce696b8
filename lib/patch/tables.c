#include "patch/tables.h"

#include "patch/segments.h"
#include "tracee/site_states.h"

enum { FIRST_ANSWERS = 256, FIRST_STACKS = 64 };

void tables_tell(const struct thread *thread)
{
	if (block_of(thread))
		PUBLISH(block_of(thread)->news, ++state_of(thread)->news);
}

static void list_answer(struct answers *answers, struct address_pair answer)
{
	for (size_t i = 0; i < answers->room; i++) {
		struct address_entry *entry = &answers->table->entries[(address_hash(answer.key) + i) % answers->room];
		if (READ_ONCE(entry->key))
			continue;
		entry->value = answer.value;
		PUBLISH(entry->key, answer.key);
		answers->listed++;
		return;
	}
}

// Threads may still be reading the former one, which stays as it is.
static bool replace_table(struct thread *thread, struct answers *answers, struct address_table **shared)
{
	size_t room = FIRST_ANSWERS;
	uint64_t address;
	while (room < 8 * hmlenu(answers->known))
		room *= 2;
	struct address_table *table =
		segments_allocate(thread, sizeof *table + room * sizeof *table->entries, &address);
	if (!table)
		return false;
	table->mask = room - 1;
	*answers = (struct answers){ answers->known, table, room, 0 };
	for (ptrdiff_t i = 0; i < hmlen(answers->known); i++)
		list_answer(answers, answers->known[i]);
	PUBLISH(*shared, (struct address_table *)address);
	return true;
}

bool tables_start(struct thread *thread)
{
	struct patch_space *own = patches_of(thread->space);
	return (own->watches.table || replace_table(thread, &own->watches, &own->shared->watches)) &&
	       (own->call_sites.table || !thread->account->details_at ||
		replace_table(thread, &own->call_sites, &own->shared->call_sites));
}

static bool add_answer(struct thread *thread, struct answers *answers, struct address_table **shared,
		       struct address_pair answer)
{
	hmputs(answers->known, answer);
	if (answers->listed >= answers->room / 4)
		return replace_table(thread, answers, shared);
	list_answer(answers, answer);
	return true;
}

// Another thread may have asked first.
bool tables_add_watch(struct thread *thread, uint64_t address, bool has_probe)
{
	struct patch_space *own = patches_of(thread->space);
	return hmgeti(own->watches.known, address) >= 0 ||
	       add_answer(thread, &own->watches, &own->shared->watches, (struct address_pair){ address, has_probe });
}

static uint64_t address_in(uint64_t key)
{
	return key % (UINT64_C(1) << KEY_ADDRESS_BITS);
}

bool tables_add_call_site(struct thread *thread, uint64_t key)
{
	struct patch_space *own = patches_of(thread->space);
	struct address_pair answer = { .key = key };
	if (hmgeti(own->call_sites.known, key) >= 0)
		return true;
	struct call_site *site = segments_allocate(thread, sizeof *site, &answer.value);
	if (!site)
		return false;
	*site = site_state_find_call_site(thread->space, address_in(key), (unsigned)(key >> KEY_ADDRESS_BITS));
	return add_answer(thread, &own->call_sites, &own->shared->call_sites, answer);
}

static void forget_answers(struct answers *answers, struct span span)
{
	for (size_t i = 0; answers->table && i < answers->room; i++) {
		struct address_entry *entry = &answers->table->entries[i];
		if (span_holds(span, address_in(READ_ONCE(entry->key))))
			PUBLISH(entry->key, KEY_DELETED);
	}
	for (ptrdiff_t i = hmlen(answers->known); i--;) {
		uint64_t key = answers->known[i].key;
		if (span_holds(span, address_in(key)))
			(void)hmdel(answers->known, key);
	}
}

// Watches without a probe go too, as code may come there.
void tables_forget(struct address_space *space, struct span span)
{
	forget_answers(&patches_of(space)->watches, span);
	forget_answers(&patches_of(space)->call_sites, span);
}

bool tables_publish_readable(struct thread *thread, uint64_t address)
{
	struct patch_space *own = patches_of(thread->space);
	uint64_t table;
	if (!own->readable) {
		if (!(own->readable = segments_allocate(thread, sizeof *own->readable, &table)))
			return false;
		PUBLISH(own->shared->readable, (struct readable_table *)table);
	}
	SCOPED(mappings_free) struct mapping *mappings = mappings_read(thread->task);
	SCOPED(array_free) struct span *spans = NULL;
	FOR_EACH(mapping, mappings) {
		if (mapping->readable && spans && arrlast(spans).end == mapping->span.start)
			arrlast(spans).end = mapping->span.end;
		else if (mapping->readable)
			arrput(spans, mapping->span);
	}
	size_t first = arrlen(spans) > MOST_READABLE ? excess(COUNT_UP_TO(spans, address), MOST_READABLE / 2) : 0,
	       count = LESSER(arrlenu(spans) - first, (size_t)MOST_READABLE);
	PUBLISH(own->readable->count, 0);
	for (size_t i = 0; i < count; i++)
		own->readable->spans[i] = spans[first + i];
	PUBLISH(own->readable->count, count);
	return true;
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
