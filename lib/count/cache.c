#include "count/cache.h"

#include "base/clock.h"
#include "count/index_lists.h"

#include <string.h>
#include <sys/mman.h>

enum { PAGE_BYTES = 4096 };

struct wish {
	uint64_t address;
	bool is_returned_to;
};

struct hot_link {
	uint64_t target;
	uint32_t offset, fragment; // The second is 1 more than the id of the one that it leads straight to.
};

// A mapping of constant code.
struct cached_file {
	struct span span;
	struct binary *binary;
	uint64_t bias;
	bool is_dormant;     // It is an earlier process's.
	uint32_t *fragments; // array
	uint32_t *listed;    // array: while it is dormant, those that were
};

struct code_cache {
	uint8_t *memory;
	uint64_t address;
	size_t lookup, unlisted, used; // Offsets: of the table, of the code for requests, and of the end.
	size_t populated;
	struct path_table *paths;
	struct cached_file *files; // array
	size_t dormant_count;
	bool is_private;	    // A jump leads from a file straight to other code, or the loader has changed some.
	struct fragment *fragments; // array, by id and by offset
	struct address_map latest;  // From an address to 1 more than its fragment's id.
	struct index_lists waiting; // From an address to the offsets of the links that are to lead there.
	struct index_lists pages;   // The fragments that have a span which begins in each.
	struct wish *wishes;	    // array: where the latest fragment that was asked for may lead, the nearest first
	size_t next_wish;
	struct hot_link *hot_links; // array: those of fragments that have a route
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
				      .used = unlisted + REQUEST_CODE_SIZE,
				      .paths = paths };
	arch_write_requests(memory + unlisted);
	for (size_t i = 0; i < LOOKUP_ENTRIES; i++)
		lookup_table(cache)[i] = address + unlisted;
	return cache;
}

void cache_destroy(struct code_cache *cache)
{
	if (!cache)
		return;
	FOR_EACH(file, cache->files) {
		arrfree(file->fragments);
		arrfree(file->listed);
	}
	arrfree(cache->files);
	arrfree(cache->fragments);
	arrfree(cache->wishes);
	arrfree(cache->hot_links);
	address_map_clear(&cache->latest);
	index_lists_release(&cache->waiting);
	index_lists_release(&cache->pages);
	free(cache);
}

static struct fragment *latest_at(struct code_cache *cache, uint64_t address)
{
	uintptr_t number = (uintptr_t)address_map_get(&cache->latest, address);
	return number ? &cache->fragments[number - 1] : NULL;
}

static uint64_t page_of(uint64_t address)
{
	return address - address % PAGE_BYTES;
}

static uint8_t *entry_of(const struct code_cache *cache, const struct fragment *fragment)
{
	return cache->memory + fragment->offset + fragment->entry;
}

bool cache_is_full(const struct code_cache *cache)
{
	return cache->used + FRAGMENT_MAX_SIZE > CACHE_SIZE || arrlen(cache->paths->paths) > MOST_PATHS;
}

static void put_gate_first(struct code_cache *cache, const struct fragment *fragment)
{
	uint64_t *head = &lookup_table(cache)[fragment->address % LOOKUP_ENTRIES];
	arch_link(cache->memory + fragment->offset + fragment->chain, cache->memory + (*head - cache->address));
	__atomic_store_n(head, cache_address(cache, fragment, 0), __ATOMIC_RELEASE);
}

// The gate of the first fragment at an address serves those that replace it too.
void cache_list(struct code_cache *cache, const struct fragment *fragment)
{
	struct fragment *first = &cache->fragments[fragment->first];
	if (!first->is_listed)
		put_gate_first(cache, first);
	first->is_listed = true;
}

static void make_void(struct code_cache *cache, struct fragment *fragment)
{
	fragment->is_void = true;
	arch_redirect(entry_of(cache, fragment), NULL);
}

static bool is_dormant(const struct code_cache *cache, const struct fragment *fragment)
{
	return fragment->file && cache->files[fragment->file - 1].is_dormant;
}

// An array of the ids of the latest fragments that overlap the span and are not void. It may have one twice.
static uint32_t *find_overlapping(struct code_cache *cache, struct span span)
{
	const struct address_map *heads = &cache->pages.heads;
	uint64_t first = excess(page_of(span.start), PAGE_BYTES), page_count = (span.end - first) / PAGE_BYTES + 1;
	bool takes_all = page_count > heads->count;
	uint32_t *ids = NULL;
	for (uint64_t i = 0; heads->slots && i < (takes_all ? UINT64_C(1) << heads->bits : page_count); i++) {
		uint64_t page = takes_all ? heads->slots[i].address : first + i * PAGE_BYTES;
		if ((takes_all && !heads->slots[i].value) || page < first || page >= span.end)
			continue;
		FOR_EACH_LINK(link, &cache->pages, page) {
			const struct fragment *fragment =
				latest_at(cache, cache->fragments[cache->pages.links[link - 1].value].address);
			if (!fragment->is_void && !is_dormant(cache, fragment) && fragment_overlaps(fragment, span))
				arrput(ids, fragment->shape.id);
		}
	}
	return ids;
}

// `spared` is the address of a fragment that stays, or 0.
static void forget(struct code_cache *cache, struct span span, uint64_t spared)
{
	SCOPED(array_free) uint32_t *ids = find_overlapping(cache, span);
	FOR_EACH(id, ids)
		if (cache->fragments[*id].address != spared)
			make_void(cache, &cache->fragments[*id]);
}

bool cache_forget_changed(struct code_cache *cache, struct code_reader reader, struct span span)
{
	SCOPED(array_free) uint32_t *ids = find_overlapping(cache, span);
	bool any = false;
	FOR_EACH(id, ids) {
		if (!cache->fragments[*id].file || fragment_is_current(reader, &cache->fragments[*id]))
			continue;
		make_void(cache, &cache->fragments[*id]);
		any = true;
	}
	return any;
}

void cache_forget(struct code_cache *cache, struct span span)
{
	forget(cache, span, 0);
}

static void void_unless_probe_matches(struct code_cache *cache, struct code_reader reader, struct fragment *fragment)
{
	struct fragment wanted = { 0 };
	reader.probe(reader.context, fragment->address, &wanted);
	if (!fragment_probes_match(fragment, &wanted) && fragment == latest_at(cache, fragment->address))
		make_void(cache, fragment);
}

// This process may have other probes than the one before it.
static void wake(struct code_cache *cache, struct code_reader reader, const struct cached_file *file)
{
	SCOPED(array_free) uint64_t *probes = reader.list_probes(reader.context, file->span);
	FOR_EACH(id, file->fragments)
		if (cache->fragments[*id].shape.probe != PROBE_NONE)
			void_unless_probe_matches(cache, reader, &cache->fragments[*id]);
	FOR_EACH(probe, probes) {
		forget(cache, (struct span){ *probe, *probe + 1 }, *probe);
		if (latest_at(cache, *probe))
			void_unless_probe_matches(cache, reader, latest_at(cache, *probe));
	}
	FOR_EACH(id, file->listed)
		cache_list(cache, &cache->fragments[*id]);
}

// Before any thread is sent to `address`: the dormant code there is either this process's too, or is forgotten.
static void settle(struct code_cache *cache, struct code_reader reader, uint64_t address)
{
	struct code_origin origin;
	if (!cache->dormant_count || !reader.origin(reader.context, address, &origin))
		return;
	FOR_EACH(file, cache->files) {
		if (!file->is_dormant || !spans_overlap(file->span, origin.span))
			continue;
		file->is_dormant = false;
		cache->dormant_count--;
		if (!origin.may_change && file->binary == origin.binary && file->bias == origin.bias &&
		    file->span.start == origin.span.start && file->span.end == origin.span.end)
			wake(cache, reader, file);
		else
			FOR_EACH(id, file->fragments)
				if (&cache->fragments[*id] == latest_at(cache, cache->fragments[*id].address))
					make_void(cache, &cache->fragments[*id]);
		arrfree(file->listed);
	}
}

// A gate serves whichever fragment is the latest at its address.
bool cache_retire(struct code_cache *cache)
{
	if (cache->is_private || cache->used > CACHE_SIZE / 4)
		return false;
	FOR_EACH(fragment, cache->fragments) {
		struct fragment *latest =
			fragment->is_listed || !fragment->file ? latest_at(cache, fragment->address) : NULL;
		if (latest && !latest->file)
			make_void(cache, latest);
		if (!fragment->is_listed)
			continue;
		fragment->is_listed = false;
		lookup_table(cache)[fragment->address % LOOKUP_ENTRIES] = cache->address + cache->unlisted;
		if (latest && !latest->is_void)
			arrput(cache->files[latest->file - 1].listed, fragment->shape.id);
	}
	FOR_EACH(file, cache->files)
		file->is_dormant = true;
	cache->dormant_count = arrlenu(cache->files);
	return true;
}

static void add_to_file(struct code_cache *cache, struct fragment *fragment)
{
	if (!fragment->mapping.end)
		return;
	struct cached_file wanted = { fragment->mapping, fragment->piece->binary, fragment->bias, false, NULL, NULL };
	size_t at = arrlenu(cache->files);
	while (at && (cache->files[at - 1].binary != wanted.binary || cache->files[at - 1].bias != wanted.bias ||
		      cache->files[at - 1].span.start != wanted.span.start ||
		      cache->files[at - 1].span.end != wanted.span.end))
		at--;
	if (!at)
		arrput(cache->files, wanted);
	cache->is_private |= wanted.binary->has_text_relocations;
	fragment->file = (uint32_t)(at ? at : arrlenu(cache->files));
	arrput(cache->files[fragment->file - 1].fragments, fragment->shape.id);
}

static void link_exits(struct code_cache *cache, struct code_reader reader, const struct fragment *fragment,
		       const struct fragment_layout *layout)
{
	for (const struct fragment_exit *exit = layout->exits; exit < layout->exits + layout->exit_count; exit++) {
		if (exit->link && !span_holds(fragment->mapping, exit->target)) {
			cache->is_private |= fragment->file;
			settle(cache, reader, exit->target);
		}
		const struct fragment *target = exit->link ? latest_at(cache, exit->target) : NULL;
		if (exit->link && fragment->routings)
			arrput(cache->hot_links, ((struct hot_link){ exit->target, fragment->offset + exit->link,
								     target ? target->shape.id + 1 : 0 }));
		if (target) {
			arch_link(cache->memory + fragment->offset + exit->link, entry_of(cache, target));
		} else if (exit->link) {
			index_lists_add(&cache->waiting, exit->target, fragment->offset + exit->link);
			if (span_holds(fragment->mapping, exit->target))
				arrput(cache->wishes, ((struct wish){ .address = exit->target }));
		}
	}
}

// Every earlier fragment at the address leads to the first, and that one to the latest, so the way never grows long.
static void take_over(struct code_cache *cache, struct fragment *fragment)
{
	const struct fragment *former = latest_at(cache, fragment->address);
	fragment->first = former ? former->first : fragment->shape.id;
	if (former)
		arch_redirect(entry_of(cache, &cache->fragments[fragment->first]), entry_of(cache, fragment));
	if (former && former->shape.id != fragment->first)
		arch_redirect(entry_of(cache, former), entry_of(cache, &cache->fragments[fragment->first]));
	void *number = (void *)((uintptr_t)fragment->shape.id + 1);
	if (former) {
		address_map_slot(&cache->latest, fragment->address)->value = number;
		return;
	}
	address_map_add(&cache->latest, fragment->address, number);
	index_lists_add(&cache->pages, page_of(fragment->address), fragment->shape.id);
	FOR_EACH_LINK(link, &cache->waiting, fragment->address)
		arch_link(cache->memory + cache->waiting.links[link - 1].value, entry_of(cache, fragment));
	index_lists_remove(&cache->waiting, fragment->address);
}

static void list_further_pages(struct code_cache *cache, const struct fragment *fragment, const struct insn *insns)
{
	struct span spans[MAX_FRAGMENT_INSNS];
	for (size_t i = 1, count = fragment_spans(insns, fragment->piece->count, spans); i < count; i++)
		if (page_of(spans[i].start) != page_of(spans[i - 1].start))
			index_lists_add(&cache->pages, page_of(spans[i].start), fragment->first);
}

// A library that is loaded again and again needs no new room.
static bool is_same(const struct fragment *a, const struct fragment *b)
{
	return a->piece == b->piece && a->bias == b->bias && a->mapping.start == b->mapping.start &&
	       a->mapping.end == b->mapping.end && fragment_probes_match(a, b) &&
	       a->shape.dead_flags == b->shape.dead_flags && a->shape.is_checked == b->shape.is_checked;
}

// One call takes the place of many page faults, also in the program, which maps all the pages around a fault at once.
static void populate(struct code_cache *cache)
{
	enum { STEP = 64 << 10, POPULATE_WRITE = 23 }; // Older kernels refuse it, and then fault.
	if (cache->used + FRAGMENT_MAX_SIZE <= cache->populated)
		return;
	size_t start = GREATER(cache->populated, page_of(cache->used));
	madvise(cache->memory + start, LESSER((size_t)STEP, CACHE_SIZE - start), POPULATE_WRITE);
	cache->populated = start + STEP;
}

static struct fragment_source source_of(const struct code_cache *cache, const struct fragment *fragment,
					const struct insn *insns)
{
	return (struct fragment_source){ &fragment->shape, insns, fragment->piece->count,
					 cache->address + cache->lookup, cache_address(cache, fragment, 0) };
}

static struct fragment *translate(struct code_cache *cache, struct code_reader reader, uint64_t address,
				  struct fragment_route route)
{
	struct insn insns[MAX_FRAGMENT_INSNS];
	struct fragment formed, *former = latest_at(cache, address);
	if (cache_is_full(cache) || !fragment_form(reader, cache->paths, address, route, &formed, insns))
		return NULL;
	if (former && !route.count && is_same(former, &formed)) {
		former->is_void = false;
		arch_redirect(entry_of(cache, former), entry_of(cache, former));
		return former;
	}
	formed.shape.id = (uint32_t)arrlen(cache->fragments);
	formed.shape.first_path =
		formed.piece->first_path ? formed.piece->first_path : (uint32_t)arrlen(cache->paths->paths);
	formed.offset = (uint32_t)cache->used;
	populate(cache);
	struct fragment_layout layout =
		arch_write_fragment(source_of(cache, &formed, insns), cache->memory + cache->used);
	paths_add_exits(cache->paths, formed.piece, insns, &layout);
	formed.routings = route.count ? former->routings + 1 : 0;
	formed.chain = layout.chain;
	formed.entry = layout.entry;
	formed.body = layout.body;
	formed.syscall = layout.syscall;
	formed.past_syscall = layout.past_syscall;
	// With a byte to spare, as a thread stands past a trap that it has taken.
	cache->used += (layout.size / FRAGMENT_ALIGNMENT + 1U) * FRAGMENT_ALIGNMENT;
	add_to_file(cache, &formed);
	arrput(cache->fragments, formed);
	take_over(cache, &arrlast(cache->fragments));
	if (span_holds(formed.mapping, layout.return_address))
		arrput(cache->wishes, ((struct wish){ layout.return_address, true }));
	link_exits(cache, reader, &arrlast(cache->fragments), &layout);
	list_further_pages(cache, &arrlast(cache->fragments), insns);
	return &arrlast(cache->fragments);
}

// Only constant code is wished for, as other code could be half written until it runs.
bool cache_translate_ahead(struct code_cache *cache, struct code_reader reader)
{
	while (cache->next_wish < arrlenu(cache->wishes)) {
		struct wish wish = cache->wishes[cache->next_wish++];
		const struct fragment *known = latest_at(cache, wish.address),
				      *fragment = known ? known
							: translate(cache, reader, wish.address,
								    (struct fragment_route){ 0 });
		if (fragment && wish.is_returned_to)
			cache_list(cache, fragment);
		if (!known)
			return true;
	}
	return false;
}

const struct fragment *cache_fragment_at(struct code_cache *cache, struct code_reader reader, uint64_t address)
{
	CLEAR(cache->wishes);
	cache->next_wish = 0;
	settle(cache, reader, address);
	struct fragment *fragment = latest_at(cache, address);
	if (fragment && fragment->shape.is_checked && !fragment_is_current(reader, fragment))
		make_void(cache, fragment);
	return fragment && !fragment->is_void ? fragment
					      : translate(cache, reader, address, (struct fragment_route){ 0 });
}

const struct fragment *cache_find(const struct code_cache *cache, uint64_t address)
{
	const struct fragment *fragment = latest_at((struct code_cache *)cache, address);
	return fragment && fragment->file && !fragment->is_void && !is_dormant(cache, fragment) ? fragment : NULL;
}

void cache_reroute(struct code_cache *cache, struct code_reader reader, uint64_t address, struct fragment_route route)
{
	const struct fragment *fragment = translate(cache, reader, address, route);
	if (fragment && cache->fragments[fragment->first].is_listed)
		put_gate_first(cache, fragment);
}

void cache_shorten_links(struct code_cache *cache)
{
	FOR_EACH(link, cache->hot_links) {
		const struct fragment *target = latest_at(cache, link->target);
		if (!target || link->fragment == target->shape.id + 1)
			continue;
		arch_link(cache->memory + link->offset, entry_of(cache, target));
		link->fragment = target->shape.id + 1;
	}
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
		return arch_request_place(offset - cache->unlisted);
	piece_decode((*fragment)->piece, (*fragment)->bias, (*fragment)->piece->count, insns);
	return arch_fragment_place(source_of(cache, *fragment, insns), offset - (*fragment)->offset);
}

const struct fragment *cache_fragments(const struct code_cache *cache)
{
	return cache->fragments;
}
