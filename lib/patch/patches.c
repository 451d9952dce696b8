#include "patch/patches.h"

#include "tracee/arena.h"

static struct patch *find(const struct patch_entry *entries, struct span span)
{
	size_t count = COUNT_UP_TO(entries, span.end - 1);
	return count && entries[count - 1].span.end > span.start ? entries[count - 1].patch : NULL;
}

struct patch *patch_around(const struct address_space *space, uint64_t pc)
{
	return find(patches_of(space)->by_code, (struct span){ pc, pc + 1 });
}

struct patch *patch_over_span(const struct address_space *space, struct span span)
{
	return find(patches_of(space)->by_original, span);
}

struct patch *patch_over(const struct address_space *space, uint64_t address)
{
	return patch_over_span(space, (struct span){ address, address + 1 });
}

const struct patch_step *patch_step_at(const struct patch *patch, uint64_t address)
{
	size_t count = patch ? count_up_to(patch->steps, patch->count, sizeof *patch->steps, address) : 0;
	return count && patch->steps[count - 1].address == address ? &patch->steps[count - 1] : NULL;
}

struct span step_jump(const struct patch_step *step)
{
	return (struct span){ step->address, step->address + (!step->has_jump	 ? 0
							      : step->trampoline ? SHORT_JUMP_SIZE
										 : JUMP_SIZE) };
}

struct span step_trampoline(const struct patch_step *step)
{
	return (struct span){ step->trampoline, step->trampoline ? step->trampoline + JUMP_SIZE : 0 };
}

const struct patch_step *patch_step_by_trampoline(const struct patch *patch, uint64_t address)
{
	for (size_t i = 0; patch && i < patch->count; i++)
		if (patch->steps[i].trampoline == address)
			return &patch->steps[i];
	return NULL;
}

bool patch_hides(const struct patch *patch, uint64_t address)
{
	const struct patch_step *step = patch_step_at(patch, address);
	return step && !step->has_jump;
}

static const struct patch_step *current_step(struct address_space *space, uint64_t address, uint64_t *copy)
{
	struct patch_space *own = patches_of(space);
	const struct patch *patch = patch_over(space, address);
	if (!patch)
		patch = patch_around(space, hmget(own->trap_stubs, address));
	const struct patch_step *step = patch_step_at(patch, address);
	*copy = step ? patch->code.start + step->offset : 0;
	return step;
}

uint64_t patches_stub(struct address_space *space, uint64_t address)
{
	uint64_t copy;
	const struct patch_step *step = current_step(space, address, &copy);
	return step && step->stub.size ? copy : 0;
}

uint64_t patches_moved(struct address_space *space, uint64_t address)
{
	uint64_t copy;
	const struct patch_step *step = current_step(space, address, &copy);
	return step ? copy + step->stub.size : 0;
}

// Sorts an array of which the first `sorted` are so already.
static void sort_in(struct patch_entry *entries, size_t sorted)
{
	enum { MOST_TO_INSERT = 16 };
	while (sorted < arrlenu(entries) && (!sorted || entries[sorted - 1].span.start <= entries[sorted].span.start))
		sorted++;
	if (arrlenu(entries) - sorted > MOST_TO_INSERT) {
		SORT(entries, compare_leading_u64);
		return;
	}
	for (; sorted < arrlenu(entries); sorted++) {
		struct patch_entry entry = entries[sorted];
		size_t at = count_up_to(entries, sorted, sizeof entry, entry.span.start);
		memmove(entries + at + 1, entries + at, (sorted - at) * sizeof entry);
		entries[at] = entry;
	}
}

static void claim(struct patch_space *own, struct patch *patch)
{
	size_t first = arrlenu(own->by_original);
	SCOPED(array_free) struct span *spans = NULL;
	for (const struct patch_step *step = patch->steps; step < patch->steps + patch->count; step++) {
		arrput(spans,
		       ((struct span){ step->address, GREATER(step->address + step->size, step_jump(step).end) }));
		if (step->trampoline)
			arrput(spans, step_trampoline(step));
	}
	SORT(spans, compare_leading_u64);
	FOR_EACH(span, spans) {
		struct span *last = arrlenu(own->by_original) > first ? &arrlast(own->by_original).span : NULL;
		if (last && span->start <= last->end)
			last->end = GREATER(last->end, span->end);
		else
			arrput(own->by_original, ((struct patch_entry){ *span, patch }));
	}
}

void patches_add(struct address_space *space, struct patch **patches)
{
	struct patch_space *own = patches_of(space);
	size_t by_code = arrlenu(own->by_code), by_original = arrlenu(own->by_original);
	FOR_EACH(each, patches) {
		struct patch *patch = *each;
		arrput(own->by_code, ((struct patch_entry){ patch->code, patch }));
		if (patch->state == PATCH_FOR_TRAP)
			hmput(own->trap_stubs, patch->steps->address, patch->code.start);
		else if (patch->state != PATCH_DISCARDED)
			claim(own, patch);
	}
	sort_in(own->by_code, by_code);
	sort_in(own->by_original, by_original);
}

static void drop_claim(struct patch_space *own, const struct patch *patch, uint64_t address)
{
	size_t count = COUNT_UP_TO(own->by_original, address);
	if (count && own->by_original[count - 1].patch == patch)
		arrdel(own->by_original, count - 1);
}

void patch_unclaim(struct address_space *space, struct patch *patch)
{
	struct patch_space *own = patches_of(space);
	if (patch->state == PATCH_FOR_TRAP)
		(void)hmdel(own->trap_stubs, patch->steps->address);
	for (size_t i = 0; patch->state == PATCH_SUSPENDED && i < patch->count; i++) {
		drop_claim(own, patch, patch->steps[i].address);
		drop_claim(own, patch, patch->steps[i].trampoline);
	}
	patch->state = PATCH_DISCARDED;
	patch->generation = ++space->generation;
}

void patches_forget_trap_stub(struct address_space *space, uint64_t address)
{
	struct patch_space *own = patches_of(space);
	struct patch *patch = own->trap_stubs ? patch_around(space, hmget(own->trap_stubs, address)) : NULL;
	if (patch)
		patch_unclaim(space, patch);
}

void patches_forget(struct address_space *space, struct span span)
{
	struct patch_space *own = patches_of(space);
	size_t kept = 0;
	FOR_EACH(entry, own->by_original)
		if (!span_holds(span, entry->span.start))
			own->by_original[kept++] = *entry;
	TRUNCATE(own->by_original, kept);
	kept = 0;
	FOR_EACH(entry, own->by_code) {
		struct patch *patch = entry->patch;
		if (!span_holds(span, patch->steps->address)) {
			own->by_code[kept++] = *entry;
			continue;
		}
		if (patch->state == PATCH_FOR_TRAP)
			patch_unclaim(space, patch);
		for (uint64_t slot = patch->code.start; slot < patch->code.end; slot += SLOT_SIZE)
			arena_free_slot(space, slot);
		free(patch);
	}
	TRUNCATE(own->by_code, kept);
}

void patches_copy(struct address_space *child, const struct address_space *parent)
{
	SCOPED(array_free) struct patch **copies = NULL;
	FOR_EACH(entry, patches_of(parent)->by_code) {
		size_t size = sizeof *entry->patch + entry->patch->count * sizeof(struct patch_step);
		arrput(copies, memcpy(reallocate(NULL, size), entry->patch, size));
	}
	patches_add(child, copies);
}
