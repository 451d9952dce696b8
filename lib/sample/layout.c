#include "sample/layout.h"

#include "base/clock.h"

// A library may take another's place unseen, so the layout is read again and again, for a small share of the time.
enum { SHORTEST_LIFE = 10 * 1000 * 1000, LIFE_PER_COST = 200 };

struct layout {
	struct module_cache *modules;
	struct jit_code *jit;
	struct module *known;	   // array
	struct code_range *ranges; // array, sorted
	size_t users;
	uint64_t digest, read_at, cost;
	bool is_frozen;
};

struct layout *layout_create(struct module_cache *modules, struct jit_code *jit, const struct layout *parent)
{
	struct layout *layout = NEW(struct layout);
	*layout = (struct layout){
		.modules = modules, .jit = jit, .ranges = parent ? COPY_OF(parent->ranges) : NULL, .users = 1
	};
	layout->known = parent ? COPY_OF(parent->known) : NULL;
	return layout;
}

struct layout *layout_share(struct layout *layout)
{
	layout->users++;
	return layout;
}

void layout_release(struct layout *layout)
{
	if (--layout->users)
		return;
	arrfree(layout->known);
	arrfree(layout->ranges);
	free(layout);
}

struct jit_code *layout_jit_code(const struct layout *layout)
{
	return layout->jit;
}

static void put_range(struct layout *layout, struct code_range range)
{
	size_t at = COUNT_UP_TO(layout->ranges, range.span.end - 1);
	for (; at && layout->ranges[at - 1].span.end > range.span.start; at--)
		arrdel(layout->ranges, at - 1);
	INSERT(layout->ranges, at, range);
}

static uint64_t digest_of(const struct mapping *mappings)
{
	uint64_t digest = 0;
	FOR_EACH(mapping, mappings) {
		uint64_t facts[] = { mapping->span.start, mapping->span.end, mapping->file.inode };
		digest = mapping->executable ? stbds_hash_bytes(facts, sizeof facts, digest) : digest;
	}
	return digest;
}

void layout_read(struct layout *layout, struct task *task)
{
	uint64_t began = clock_now();
	SCOPED(mappings_free) struct mapping *mappings = mappings_read(task);
	uint64_t digest = digest_of(mappings);
	layout->read_at = clock_now();
	layout->cost = LESSER(layout->read_at - began, 2 * layout->cost + SHORTEST_LIFE / LIFE_PER_COST);
	if (digest == layout->digest)
		return;
	layout->digest = digest;
	for (size_t i = arrlenu(layout->known); i--;)
		if (!module_is_mapped(&layout->known[i], task, mappings))
			arrdel(layout->known, i);
	modules_add_new(layout->modules, task, mappings, &layout->known);
	FOR_EACH(mapping, mappings) {
		struct code_range range = { .span = mapping->span };
		if (!mapping->executable)
			continue;
		FOR_EACH(module, layout->known)
			if (module_has_code_in(module, range.span))
				range = (struct code_range){ mapping->span, module->binary, module->bias };
		put_range(layout, range);
	}
}

void layout_freeze(struct layout *layout, bool is_frozen)
{
	layout->is_frozen = is_frozen;
}

static const struct code_range *range_around(const struct layout *layout, uint64_t address)
{
	size_t count = COUNT_UP_TO(layout->ranges, address);
	return count && span_holds(layout->ranges[count - 1].span, address) ? &layout->ranges[count - 1] : NULL;
}

const struct code_range *layout_find(struct layout *layout, struct task *task, uint64_t address, uint64_t time)
{
	const struct code_range *range = range_around(layout, address);
	uint64_t life = range ? GREATER((uint64_t)SHORTEST_LIFE, layout->cost * LIFE_PER_COST) : 0;
	if (!task || layout->is_frozen || time <= layout->read_at + life)
		return range;
	layout_read(layout, task);
	return range_around(layout, address);
}
