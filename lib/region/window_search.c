// A relocated instruction starts out as an entry: a place where control arrives in the original code, and which so
// needs a jump. The search ends when every entry has room for one. It has three moves:
//  - grow: relocate the instructions after the entry, and absorb them;
//  - absorb: relocate all that leads to an instruction, which then is no entry. Those may be new entries;
//  - shorten: make do with a short jump, to a trampoline.
// No move takes room away from an entry that has it, so sites are dealt with one by one. A move that fails is undone.
#include "region/window_search.h"

#include "arch/stub.h"
#include "region/code_map.h"

// What is known about one byte of code.
enum mark {
	SITE = 1,
	RELOCATED = 2, // The first byte of an instruction,
	ENTRY = 4,     // which needs a jump,
	SHORT = 8,     // and gets a short one.
	CLAIMED = 16,  // Any byte of a relocated instruction, or padding that a jump covers.
	TRAMPOLINE = 32,
};

enum { MOST_STEPS = 4000, STEPS_FOR_TRAMPOLINE = 128 }; // These bound the search for one site.
enum { MARKS_IN_BLOCK = 1024, MOST_INSNS_FOR_SITE = 128, LONGEST_LOOP = 96 };

// How many decoded instructions are kept. A batch passes each function once, while single sites, such as return
// addresses, come back to the same functions.
enum { LARGEST_SMALL_REQUEST = 64, CACHED_IN_BATCH = 1 << 11, CACHED_OTHERWISE = 1 << 18 };

// Where a trampoline may lie. Each costs the program more than the one before.
enum home { HOME_NONE, HOME_PADDING, HOME_OLD_WINDOW, HOME_NEW_WINDOW, HOME_WINDOW_WITH_CALL };

// What may be done for a site, from the least to the most.
static const struct effort {
	unsigned depth; // Of branches that are relocated to make room for one another.
	enum home home;
} efforts[] = {
	{ 0, HOME_NONE },	{ 0, HOME_PADDING },	{ 0, HOME_OLD_WINDOW },	      { 1, HOME_OLD_WINDOW },
	{ 0, HOME_NEW_WINDOW }, { 1, HOME_NEW_WINDOW }, { 3, HOME_WINDOW_WITH_CALL },
};
enum { SIMPLE_EFFORTS = 2 };

struct change {
	uint8_t *mark;
	uint8_t was;
};

struct short_jump {
	uint64_t address, trampoline;
};

struct search {
	struct code_map_cache *maps;
	const struct window_request *request;
	struct {
		uint64_t key;
		uint8_t *value;
	} * blocks; // map, from an address divided by MARKS_IN_BLOCK to its marks
	uint64_t latest_key;
	uint8_t *latest_block;
	struct chosen_insn *chosen;	// array
	struct short_jump *short_jumps; // array

	// For the site in hand.
	struct change *changes; // array
	struct window_refusal refusal;
	enum home home;
	size_t steps_left, most_chosen;
	bool spares_calls;
};

struct checkpoint {
	size_t changes, chosen, short_jumps;
};

static uint8_t *mark_at(struct search *search, uint64_t address)
{
	uint64_t key = address / MARKS_IN_BLOCK;
	if (!search->latest_block || search->latest_key != key) {
		search->latest_key = key;
		search->latest_block = hmget(search->blocks, key);
	}
	if (!search->latest_block) {
		search->latest_block = allocate(MARKS_IN_BLOCK, 1);
		hmput(search->blocks, key, search->latest_block);
	}
	return &search->latest_block[address % MARKS_IN_BLOCK];
}

static bool has(struct search *search, uint64_t address, unsigned marks)
{
	return *mark_at(search, address) & marks;
}

static bool any_has(struct search *search, struct span span, unsigned marks)
{
	for (uint64_t at = span.start; at < span.end; at++)
		if (has(search, at, marks))
			return true;
	return false;
}

static void change(struct search *search, struct span span, unsigned set, unsigned clear)
{
	for (uint64_t at = span.start; at < span.end; at++) {
		uint8_t *mark = mark_at(search, at);
		arrput(search->changes, ((struct change){ mark, *mark }));
		*mark = (uint8_t)((*mark | set) & ~clear);
	}
}

static struct span bytes_at(uint64_t address, size_t size)
{
	return (struct span){ address, address + size };
}

static struct checkpoint checkpoint(const struct search *search)
{
	return (struct checkpoint){ arrlenu(search->changes), arrlenu(search->chosen), arrlenu(search->short_jumps) };
}

// Returns `succeeded`.
static bool keep_if(struct search *search, struct checkpoint before, bool succeeded)
{
	while (!succeeded && arrlenu(search->changes) > before.changes) {
		struct change last = arrpop(search->changes);
		*last.mark = last.was;
	}
	while (!succeeded && arrlenu(search->chosen) > before.chosen)
		(void)arrpop(search->chosen);
	while (!succeeded && arrlenu(search->short_jumps) > before.short_jumps)
		(void)arrpop(search->short_jumps);
	return succeeded;
}

// The first reason is the one about the plainest window. Returns false.
static bool refuse(struct search *search, const char *reason)
{
	if (!search->refusal.reason)
		search->refusal.reason = reason;
	return false;
}

static bool is_available(struct search *search, struct span span)
{
	if (!search->request->is_taken || !search->request->is_taken(search->request->context, span))
		return true;
	if (!search->refusal.taken_at)
		search->refusal.taken_at = span.start;
	return refuse(search, "another probe is too near");
}

static bool is_call(const struct insn *insn)
{
	return insn->flow == FLOW_CALL || insn->flow == FLOW_INDIRECT_CALL;
}

static bool relocate(struct search *search, struct code_map *map, size_t index)
{
	const struct insn *insn = &map->body.insns[index];
	struct span bytes = bytes_at(insn->address, insn->size);
	struct relocated unused;
	if (has(search, insn->address, RELOCATED))
		return true;
	if (!search->steps_left || arrlenu(search->chosen) == search->most_chosen)
		return refuse(search, "too many branches land near it");
	search->steps_left--;
	if (arch_is_landing_pad(insn))
		return refuse(search, "indirect branches need the instruction there");
	// A thread can sleep in a system call, or restart it.
	bool never_sleeps = search->request->moves_syscalls && has(search, insn->address, SITE);
	if ((insn->flow == FLOW_SYSCALL && !never_sleeps) || insn->flow == FLOW_HALT)
		return refuse(search, "a system call or a trap is too near");
	if (code_map_is_split(map, index) || any_has(search, (struct span){ bytes.start + 1, bytes.end }, SITE))
		return refuse(search, "a branch lands inside an instruction");
	if (any_has(search, bytes, CLAIMED | TRAMPOLINE))
		return refuse(search, "another probe is too near");
	if ((search->spares_calls && is_call(insn)) || failed(arch_relocate(insn, insn->address, &unused)))
		return refuse(search, "an instruction there cannot be moved");
	if (!is_available(search, bytes))
		return false;
	change(search, bytes, CLAIMED, 0);
	change(search, bytes_at(insn->address, 1), RELOCATED | ENTRY, 0);
	arrput(search->chosen, (struct chosen_insn){ .insn = *insn });
	return true;
}

static bool settle(struct search *search, struct code_map *map, size_t index, unsigned depth);

// Whether the copy of `insn` may run on into the copy of the next.
static bool can_run_on(struct search *search, const struct insn *insn)
{
	if (!arch_can_fall_through(insn))
		return refuse(search, "a jump does not fit between a call or return and what follows");
	if (insn->flow == FLOW_BRANCH && search->request->shapes == WINDOWS_ONE_EXIT)
		return refuse(search, "a branch is too near for the CPU's counts to be exact");
	return true;
}

static bool absorb(struct search *search, struct code_map *map, size_t index, unsigned depth)
{
	const struct insn *insns = map->body.insns;
	const uint32_t *branches;
	if (!has(search, insns[index].address, ENTRY))
		return true;
	size_t count = code_map_branches_to(map, index, &branches);
	bool is_simple = search->request->shapes != WINDOWS_ANY;
	for (size_t i = 0; i < count; i++)
		if (is_simple || (!depth && !has(search, insns[branches[i]].address, RELOCATED)))
			return refuse(search, "a branch lands too near");
	bool is_fallen_into = code_map_is_fallen_into(map, index);
	if (is_fallen_into && !can_run_on(search, &insns[index - 1]))
		return false;
	if (!is_fallen_into && !count)
		return refuse(search, "a jump does not fit between a call or return and what follows");
	const char *other_entry = code_map_other_entry(map, index);
	if (other_entry)
		return refuse(search, other_entry);

	change(search, bytes_at(insns[index].address, 1), 0, ENTRY | SHORT);
	for (size_t i = 0; i < count + is_fallen_into; i++) {
		bool is_branch = i >= is_fallen_into;
		size_t source = is_branch ? branches[i - is_fallen_into] : index - 1;
		// One that is relocated already is settled, or some caller is seeing to that.
		if (!has(search, insns[source].address, RELOCATED) &&
		    !(relocate(search, map, source) && settle(search, map, source, depth - is_branch)))
			return false;
	}
	return true;
}

static bool claim_padding(struct search *search, struct span span)
{
	if (any_has(search, span, SITE | RELOCATED))
		return refuse(search, "another probe is too near");
	change(search, span, CLAIMED, 0);
	return span.start == span.end || is_available(search, span);
}

// Makes sure that control cannot come to the bytes after the first of the instruction `first`, up to `end`.
static bool grow(struct search *search, struct code_map *map, size_t first, uint64_t end, unsigned depth)
{
	const struct insn *insns = map->body.insns;
	size_t last = first;
	// All are relocated before any is absorbed, as they may lead to each other.
	for (uint64_t at = insns[last].address + insns[last].size; at < end;
	     at = insns[last].address + insns[last].size) {
		struct span padding = code_map_padding_after(map, last);
		if (!claim_padding(search, (struct span){ at, LESSER(padding.end, end) }))
			return false;
		if (padding.end >= end)
			break;
		ptrdiff_t next = body_index(&map->body, padding.end);
		if (next < 0)
			return refuse(search, "a jump does not fit before the end of the function");
		last = (size_t)next;
		if (!relocate(search, map, last))
			return false;
	}
	for (size_t i = first + 1; i <= last; i++)
		if (!absorb(search, map, i, depth))
			return false;
	return true;
}

// Whether a jump or a trampoline is written there. An entry that is not settled yet may need a long jump.
static bool is_overwritten(struct search *search, uint64_t address)
{
	for (uint64_t back = 0; back < JUMP_SIZE; back++)
		if (has(search, address - back, ENTRY) &&
		    (back < SHORT_JUMP_SIZE || !has(search, address - back, SHORT)))
			return true;
	return has(search, address, TRAMPOLINE);
}

static bool place_trampoline(struct search *search, uint64_t from, uint64_t address)
{
	uint8_t unused[JUMP_SIZE];
	if (!arch_write_jump(from, address, SHORT_JUMP_SIZE, unused))
		return false;
	for (uint64_t at = address; at < address + JUMP_SIZE; at++)
		if (is_overwritten(search, at))
			return false;
	change(search, bytes_at(address, JUMP_SIZE), TRAMPOLINE, 0);
	arrput(search->short_jumps, ((struct short_jump){ from, address }));
	return true;
}

// The end of the padding is used, as its start may be wanted by the return before it.
static bool place_in_padding(struct search *search, uint64_t from, struct code_map *map, size_t index)
{
	struct span padding = code_map_padding_after(map, index);
	for (uint64_t end = padding.end; end >= padding.start + JUMP_SIZE; end -= JUMP_SIZE) {
		struct checkpoint before = checkpoint(search);
		if (keep_if(search, before,
			    place_trampoline(search, from, end - JUMP_SIZE) &&
				    claim_padding(search, (struct span){ end - JUMP_SIZE, end })))
			return true;
	}
	return false;
}

// Uses the first spare bytes from an instruction on, and relocates as much as that takes.
static bool place_in_window(struct search *search, uint64_t from, struct code_map *map, size_t index, enum home home)
{
	uint64_t start = map->body.insns[index].address, spare = start;
	uint8_t unused[JUMP_SIZE];
	bool is_new = !has(search, start, RELOCATED);
	if (is_new != (home != HOME_OLD_WINDOW) || (is_new && any_has(search, bytes_at(start, JUMP_SIZE), TRAMPOLINE)))
		return false;
	struct checkpoint before = checkpoint(search);
	size_t steps_left = search->steps_left;
	search->spares_calls = home != HOME_WINDOW_WITH_CALL;
	bool placed = relocate(search, map, index);
	while (placed && spare < start + INSN_MAX_SIZE && is_overwritten(search, spare))
		spare++;
	// What grow absorbs has been relocated whole by then, so it leaves no new entry unsettled.
	placed = placed && arch_write_jump(from, spare, SHORT_JUMP_SIZE, unused) &&
		 grow(search, map, index, spare + JUMP_SIZE, 0) && place_trampoline(search, from, spare);
	search->spares_calls = false;
	search->steps_left = steps_left;
	return keep_if(search, before, placed);
}

static bool place_near(struct search *search, uint64_t from, enum home home)
{
	enum { REACH = SHORT_JUMP_REACH + INSN_MAX_SIZE };
	for (uint64_t at = from - LESSER(from, (uint64_t)REACH); at < from + SHORT_JUMP_REACH;) {
		struct code_map *map = code_map_at(search->maps, at);
		if (!map) {
			at++;
			continue;
		}
		const struct insn *insns = map->body.insns;
		size_t index = COUNT_UP_TO(insns, at) - 1;
		// A function that nobody asked about is only changed if there is nothing odd about it.
		bool may_change =
			home == HOME_PADDING || spans_hold(map->body.pieces, from) || code_map_is_ordinary(map);
		do {
			if (home == HOME_PADDING ? place_in_padding(search, from, map, index)
						 : may_change && place_in_window(search, from, map, index, home))
				return true;
			at = GREATER(at + 1, insns[index].address + insns[index].size);
		} while (++index < arrlenu(insns) && insns[index].address == at && at < from + SHORT_JUMP_REACH);
	}
	return false;
}

static bool shorten(struct search *search, struct code_map *map, size_t index, unsigned depth)
{
	uint64_t address = map->body.insns[index].address;
	enum home costliest = search->home;
	if (costliest == HOME_NONE || any_has(search, bytes_at(address, SHORT_JUMP_SIZE), TRAMPOLINE) ||
	    !grow(search, map, index, address + SHORT_JUMP_SIZE, depth))
		return false;
	if (!has(search, address, ENTRY))
		return true;
	change(search, bytes_at(address, 1), SHORT, 0);
	search->steps_left -= LESSER(search->steps_left, (size_t)STEPS_FOR_TRAMPOLINE);
	bool placed = false;
	search->home = HOME_NONE;
	for (enum home home = HOME_PADDING; home <= costliest && !placed && search->steps_left; home++)
		placed = place_near(search, address, home);
	search->home = costliest;
	return placed;
}

// Sees to it that a relocated instruction has room for its jump, or needs none.
static bool settle(struct search *search, struct code_map *map, size_t index, unsigned depth)
{
	const struct insn *insn = &map->body.insns[index];
	struct checkpoint before = checkpoint(search);
	if (insn->size >= JUMP_SIZE || !has(search, insn->address, ENTRY))
		return true;
	// To continue a window saves two jumps, but padding may save a search of the whole file.
	bool follows_window = index && has(search, insn[-1].address, RELOCATED) &&
			      code_map_padding_after(map, index).end < insn->address + JUMP_SIZE;
	return (follows_window && keep_if(search, before, absorb(search, map, index, 0))) ||
	       keep_if(search, before,
		       !any_has(search, bytes_at(insn->address, JUMP_SIZE), TRAMPOLINE) &&
			       grow(search, map, index, insn->address + JUMP_SIZE, depth)) ||
	       keep_if(search, before, absorb(search, map, index, depth)) ||
	       keep_if(search, before, shorten(search, map, index, depth));
}

// If only the end of a short loop were relocated, every turn would take two more jumps.
static void complete_loop(struct search *search, struct code_map *map, struct insn branch)
{
	bool is_loop = (branch.flow == FLOW_BRANCH || branch.flow == FLOW_JUMP) &&
		       branch.address - branch.target < LONGEST_LOOP;
	ptrdiff_t head = is_loop ? body_index(&map->body, branch.target) : -1;
	if (head < 0 || JUMP_SIZE == SHORT_JUMP_SIZE)
		return;
	struct checkpoint before = checkpoint(search);
	bool is_new = !has(search, branch.target, RELOCATED);
	search->home = HOME_NONE;
	keep_if(search, before,
		relocate(search, map, (size_t)head) &&
			grow(search, map, (size_t)head, branch.address + branch.size, 0) &&
			(!is_new || settle(search, map, (size_t)head, 0)));
}

static bool place_site(struct search *search, struct window_refusal *site, size_t first_effort, size_t efforts_end)
{
	if (has(search, site->site, RELOCATED))
		return true;
	bool is_batch = search->request->site_count > LARGEST_SMALL_REQUEST;
	code_map_cache_trim(search->maps, site->site, is_batch ? CACHED_IN_BATCH : CACHED_OTHERWISE);
	struct code_map *map = code_map_at(search->maps, site->site);
	ptrdiff_t index = map ? body_index(&map->body, site->site) : -1;
	bool placed = false;
	search->refusal = *site;
	CLEAR(search->changes);
	struct checkpoint before = checkpoint(search);
	if (index < 0)
		refuse(search, "its function is unknown, or cannot be decoded");
	for (size_t i = first_effort; index >= 0 && i < efforts_end && !placed; i++) {
		search->home = efforts[i].home;
		search->steps_left = MOST_STEPS;
		search->most_chosen = before.chosen + MOST_INSNS_FOR_SITE;
		placed = keep_if(search, before,
				 relocate(search, map, (size_t)index) &&
					 settle(search, map, (size_t)index, efforts[i].depth));
	}
	refuse(search, "another probe is too near");
	*site = search->refusal;
	for (size_t i = before.chosen; i < arrlenu(search->chosen) && search->request->shapes == WINDOWS_ANY; i++)
		complete_loop(search, map, search->chosen[i].insn);
	return placed;
}

// Leaves the sites that it could not place.
static void place_sites(struct search *search, struct window_refusal **sites, size_t first_effort, size_t efforts_end)
{
	SCOPED(array_free) struct window_refusal *all = TAKE(*sites);
	FOR_EACH(site, all)
		if (!place_site(search, site, first_effort, efforts_end))
			arrput(*sites, *site);
}

struct chosen_insn *window_search(struct code_map_cache *maps, const struct window_request *request,
				  struct window_refusal **refusals)
{
	struct search search = { .maps = maps, .request = request };
	SCOPED(array_free) struct window_refusal *sites = NULL;
	for (size_t i = 0; i < request->site_count; i++) {
		if (!has(&search, request->sites[i], SITE))
			arrput(sites, (struct window_refusal){ .site = request->sites[i] });
		*mark_at(&search, request->sites[i]) |= SITE;
	}
	SORT(sites, compare_leading_u64);
	// Plain windows come first, so that no trampoline takes bytes that one of them needs.
	place_sites(&search, &sites, 0, 1);
	place_sites(&search, &sites, 1, request->shapes == WINDOWS_ANY ? COUNT_OF(efforts) : SIMPLE_EFFORTS);
	FOR_EACH(site, sites)
		if (!has(&search, site->site, RELOCATED))
			arrput(*refusals, *site);

	SORT(search.chosen, compare_leading_u64);
	FOR_EACH(chosen, search.chosen)
		chosen->has_jump = has(&search, chosen->insn.address, ENTRY);
	FOR_EACH(jump, search.short_jumps)
		if (has(&search, jump->address, SHORT))
			search.chosen[COUNT_UP_TO(search.chosen, jump->address) - 1].trampoline = jump->trampoline;
	for (ptrdiff_t i = 0; i < hmlen(search.blocks); i++)
		free(search.blocks[i].value);
	hmfree(search.blocks);
	arrfree(search.short_jumps);
	arrfree(search.changes);
	return search.chosen;
}
