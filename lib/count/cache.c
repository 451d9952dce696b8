#include "count/cache.h"

#include <string.h>

// A stop takes as long as translating a dozen fragments, and about a third of those translated ahead ever run.
enum { TRACES_PER_STOP = 24, PAGE_SHIFT = 12 };

struct index_list {
	uint64_t key;
	uint32_t *value; // array
};

struct code_cache {
	uint8_t *memory;
	uint64_t address;
	size_t lookup, unlisted, used; // Offsets: of the table, of its trap, and of the end.
	struct path_table *paths;
	struct fragment *fragments; // array, by id and by offset
	struct {
		uint64_t key;
		uint32_t value;
	} * latest;		    // map: from an address to its fragment
	struct index_list *waiting; // map: from an address to the offsets of the links that are to lead there
	struct index_list *pages;   // map: the fragments that have a span which begins in each
};

static uint64_t *lookup_table(const struct code_cache *cache)
{
	return (uint64_t *)(cache->memory + cache->lookup);
}

struct code_cache *cache_create(uint8_t *memory, uint64_t address, struct path_table *paths)
{
	struct code_cache *cache = NEW(struct code_cache);
	size_t lookup = -address % LOOKUP_SIZE, unlisted = lookup + LOOKUP_SIZE;
	*cache = (struct code_cache){ .memory = memory,
				      .address = address,
				      .lookup = lookup,
				      .unlisted = unlisted,
				      .used = unlisted + FRAGMENT_ALIGNMENT,
				      .paths = paths };
	memcpy(memory + unlisted, arch.trap, arch.trap_size);
	for (size_t i = 0; i < LOOKUP_ENTRIES; i++)
		lookup_table(cache)[i] = address + unlisted;
	return cache;
}

static void index_add(struct index_list **map, uint64_t key, size_t value)
{
	uint32_t *list = hmget(*map, key);
	arrput(list, (uint32_t)value);
	hmput(*map, key, list);
}

static void index_free(struct index_list *map)
{
	for (ptrdiff_t i = 0; i < hmlen(map); i++)
		arrfree(map[i].value);
	hmfree(map);
}

void cache_destroy(struct code_cache *cache)
{
	if (!cache)
		return;
	arrfree(cache->fragments);
	hmfree(cache->latest);
	index_free(cache->waiting);
	index_free(cache->pages);
	free(cache);
}

static struct fragment *latest_at(struct code_cache *cache, uint64_t address)
{
	ptrdiff_t index = hmgeti(cache->latest, address);
	return index < 0 ? NULL : &cache->fragments[cache->latest[index].value];
}

static uint8_t *entry_of(const struct code_cache *cache, const struct fragment *fragment)
{
	return cache->memory + fragment->offset + fragment->entry;
}

bool cache_is_full(const struct code_cache *cache)
{
	return cache->used + FRAGMENT_MAX_SIZE > CACHE_SIZE || arrlen(cache->paths->paths) > MOST_PATHS;
}

// The gate of the first fragment at an address serves those that replace it too.
void cache_list(struct code_cache *cache, const struct fragment *fragment)
{
	struct fragment *first = &cache->fragments[fragment->first];
	uint64_t *head = &lookup_table(cache)[first->address % LOOKUP_ENTRIES];
	if (first->is_listed)
		return;
	first->is_listed = true;
	arch_link(cache->memory + first->offset + first->chain, cache->memory + (*head - cache->address));
	__atomic_store_n(head, cache_address(cache, first, 0), __ATOMIC_RELEASE);
}

struct wish {
	uint64_t address;
	bool is_returned_to;
};

static void link_exits(struct code_cache *cache, const struct fragment *fragment, const struct fragment_layout *layout,
		       struct wish **wishes)
{
	for (const struct fragment_exit *exit = layout->exits; exit < layout->exits + layout->exit_count; exit++) {
		const struct fragment *target = exit->link ? latest_at(cache, exit->target) : NULL;
		if (target) {
			arch_link(cache->memory + fragment->offset + exit->link, entry_of(cache, target));
		} else if (exit->link) {
			index_add(&cache->waiting, exit->target, fragment->offset + exit->link);
			arrput(*wishes, ((struct wish){ .address = exit->target }));
		}
	}
}

// Every earlier fragment at the address leads to the first, and that one to the latest, so the way never grows long.
static void take_over(struct code_cache *cache, struct fragment *fragment)
{
	const struct fragment *former = latest_at(cache, fragment->address);
	SCOPED(array_free) uint32_t *links = hmget(cache->waiting, fragment->address);
	fragment->first = former ? former->first : fragment->shape.id;
	if (former)
		arch_redirect(entry_of(cache, &cache->fragments[fragment->first]), entry_of(cache, fragment));
	if (former && former->shape.id != fragment->first)
		arch_redirect(entry_of(cache, former), entry_of(cache, &cache->fragments[fragment->first]));
	if (!former)
		index_add(&cache->pages, fragment->address >> PAGE_SHIFT, fragment->shape.id);
	hmput(cache->latest, fragment->address, fragment->shape.id);
	FOR_EACH(link, links)
		arch_link(cache->memory + *link, entry_of(cache, fragment));
	(void)hmdel(cache->waiting, fragment->address);
}

static void list_further_pages(struct code_cache *cache, const struct fragment *fragment, const struct insn *insns)
{
	struct span spans[MAX_FRAGMENT_INSNS];
	for (size_t i = 1, count = fragment_spans(insns, fragment->piece->count, spans); i < count; i++)
		if (spans[i].start >> PAGE_SHIFT != spans[i - 1].start >> PAGE_SHIFT)
			index_add(&cache->pages, spans[i].start >> PAGE_SHIFT, fragment->first);
}

// A library that is loaded again and again needs no new room.
static bool is_same(const struct fragment *a, const struct fragment *b)
{
	return a->piece == b->piece && a->bias == b->bias && a->site == b->site &&
	       a->swaps_context == b->swaps_context && a->shape.probe == b->shape.probe &&
	       a->shape.dead_flags == b->shape.dead_flags && a->shape.is_checked == b->shape.is_checked &&
	       a->shape.awaits_return == b->shape.awaits_return && a->shape.needs_flags == b->shape.needs_flags &&
	       a->shape.register_count == b->shape.register_count;
}

static struct fragment *translate(struct code_cache *cache, struct code_reader reader, uint64_t address,
				  struct wish **wishes)
{
	struct insn insns[MAX_FRAGMENT_INSNS];
	struct fragment formed, *former = latest_at(cache, address);
	if (cache_is_full(cache) || !fragment_form(reader, cache->paths, address, &formed, insns))
		return NULL;
	if (former && is_same(former, &formed)) {
		former->is_void = false;
		arch_redirect(entry_of(cache, former), entry_of(cache, former));
		return former;
	}
	formed.shape.id = (uint32_t)arrlen(cache->fragments);
	formed.shape.first_path =
		formed.piece->first_path ? formed.piece->first_path : (uint32_t)arrlen(cache->paths->paths);
	struct fragment_source source = { &formed.shape, insns, formed.piece->count, cache->address + cache->lookup };
	struct fragment_layout layout = arch_write_fragment(source, cache->memory + cache->used);
	paths_add_exits(cache->paths, formed.piece, insns, &layout);
	formed.offset = (uint32_t)cache->used;
	formed.chain = layout.chain;
	formed.entry = layout.entry;
	formed.body = layout.body;
	formed.syscall = layout.syscall;
	formed.past_syscall = layout.past_syscall;
	// With a byte to spare, as a thread stands past a trap that it has taken.
	cache->used += (layout.size / FRAGMENT_ALIGNMENT + 1U) * FRAGMENT_ALIGNMENT;
	arrput(cache->fragments, formed);
	take_over(cache, &arrlast(cache->fragments));
	link_exits(cache, &arrlast(cache->fragments), &layout, wishes);
	list_further_pages(cache, &arrlast(cache->fragments), insns);
	if (layout.return_address)
		arrput(*wishes, ((struct wish){ layout.return_address, true }));
	return &arrlast(cache->fragments);
}

// Code that may change could be half written until it runs.
static void translate_ahead(struct code_cache *cache, struct code_reader reader, struct wish **wishes)
{
	struct code_origin origin;
	for (size_t next = 0, made = 0; next < arrlenu(*wishes); next++) {
		struct wish wish = (*wishes)[next];
		const struct fragment *fragment = latest_at(cache, wish.address);
		if (!fragment && made < TRACES_PER_STOP && reader.origin(reader.context, wish.address, &origin) &&
		    !origin.may_change) {
			fragment = translate(cache, reader, wish.address, wishes);
			made++;
		}
		if (fragment && wish.is_returned_to)
			cache_list(cache, fragment);
	}
}

static void make_void(struct code_cache *cache, struct fragment *fragment)
{
	fragment->is_void = true;
	arch_redirect(entry_of(cache, fragment), NULL);
}

const struct fragment *cache_fragment_at(struct code_cache *cache, struct code_reader reader, uint64_t address)
{
	SCOPED(array_free) struct wish *wishes = NULL;
	struct fragment *fragment = latest_at(cache, address);
	if (fragment && fragment->shape.is_checked && !fragment_is_current(reader, fragment))
		make_void(cache, fragment);
	if (fragment && !fragment->is_void)
		return fragment;
	fragment = translate(cache, reader, address, &wishes);
	if (fragment && fragment->piece->binary && !fragment->shape.is_checked)
		translate_ahead(cache, reader, &wishes);
	return fragment ? latest_at(cache, address) : NULL;
}

static void forget_in_page(struct code_cache *cache, const uint32_t *firsts, struct span span)
{
	FOR_EACH(first, firsts) {
		struct fragment *fragment = latest_at(cache, cache->fragments[*first].address);
		if (fragment && fragment_overlaps(fragment, span))
			make_void(cache, fragment);
	}
}

void cache_forget(struct code_cache *cache, struct span span)
{
	uint64_t first = (span.start >> PAGE_SHIFT) - (span.start >> PAGE_SHIFT > 0), last = span.end >> PAGE_SHIFT;
	if (last - first < hmlenu(cache->pages)) {
		for (uint64_t page = first; page <= last; page++)
			forget_in_page(cache, hmget(cache->pages, page), span);
		return;
	}
	for (ptrdiff_t i = 0; i < hmlen(cache->pages); i++)
		if (cache->pages[i].key >= first && cache->pages[i].key <= last)
			forget_in_page(cache, cache->pages[i].value, span);
}

bool cache_is_current(const struct code_cache *cache, struct code_reader reader)
{
	FOR_EACH(fragment, cache->fragments)
		if (!fragment->is_void && !fragment->shape.is_checked && !fragment_is_current(reader, fragment))
			return false;
	return true;
}

uint64_t cache_address(const struct code_cache *cache, const struct fragment *fragment, size_t offset)
{
	return cache->address + fragment->offset + offset;
}

bool cache_holds(const struct code_cache *cache, uint64_t pc)
{
	return cache && pc >= cache->address + cache->unlisted && pc < cache->address + cache->used;
}

struct fragment_place cache_place(const struct code_cache *cache, uint64_t pc, const struct fragment **fragment)
{
	struct insn insns[MAX_FRAGMENT_INSNS];
	size_t offset = pc - cache->address, low = 0;
	for (size_t high = arrlenu(cache->fragments); low < high;) {
		size_t middle = low + (high - low) / 2;
		if (cache->fragments[middle].offset <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	*fragment = low ? &cache->fragments[low - 1] : NULL;
	if (!*fragment)
		return arch_unlisted_place();
	piece_decode((*fragment)->piece, (*fragment)->bias, (*fragment)->piece->count, insns);
	struct fragment_source source = { &(*fragment)->shape, insns, (*fragment)->piece->count,
					  cache->address + cache->lookup };
	return arch_fragment_place(source, offset - (*fragment)->offset);
}

const struct fragment *cache_fragment(const struct code_cache *cache, uint32_t id)
{
	return id < arrlenu(cache->fragments) ? &cache->fragments[id] : NULL;
}
