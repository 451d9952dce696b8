#include "count/replay.h"

#include "account/state.h"

enum { MOST_CONTEXTS = 1 << 18, MOST_COUNTS_SIZE = 64 << 20 };

static uint32_t set_number(struct thread_counts *own, const uint32_t *regions, uint64_t hash)
{
	uintptr_t number = arrlen(regions) ? (uintptr_t)address_map_get(&own->sets_by_hash, hash) : 0;
	if (number || (!arrlen(regions) && own->sets))
		return (uint32_t)number;
	number = arrlenu(own->sets);
	arrput(own->sets, COPY_OF((uint32_t *)regions));
	arrput(own->set_hashes, hash);
	arrput(own->counts, (struct sparse_counts){ 0 });
	if (number)
		address_map_add(&own->sets_by_hash, hash, (void *)number);
	return (uint32_t)number;
}

static struct thread_counts *create_counts(const struct block_counts *run)
{
	struct thread_counts *own = NEW(struct thread_counts);
	own->calls.paths = &run->paths;
	call_tree_init(&own->calls.tree, (uint32_t *const *const *)&own->sets);
	set_number(own, NULL, 0);
	return own;
}

void replay_init(struct replay_state *replay, struct block_counts *run)
{
	*replay = (struct replay_state){ .own = create_counts(run), .run = run, .most_contexts = MOST_CONTEXTS };
}

static void hand_over(struct thread_counts *own, struct block_counts *run)
{
	call_graphs_add_tree(&run->graphs, &own->calls.tree);
	for (size_t set = 0; set < arrlenu(own->sets); set++) {
		FOR_EACH(region, own->sets[set])
			block_counts_add(run, *region, &own->counts[set]);
		sparse_counts_release(&own->counts[set]);
		arrfree(own->sets[set]);
	}
	call_stacks_clear(&own->calls);
	call_tree_release(&own->calls.tree);
	address_map_clear(&own->sets_by_hash);
	arrfree(own->sets);
	arrfree(own->set_hashes);
	arrfree(own->counts);
	free(own);
}

static void note_lost_callers(struct replay_state *replay)
{
	struct call_stacks *calls = &replay->own->calls;
	if (LIKELY(!calls->has_lost_callers))
		return;
	FOR_EACH(region, replay->own->sets[calls->set])
		call_graph_of(&replay->run->graphs, *region)->has_lost_callers = true;
	calls->has_lost_callers = false;
}

void replay_finish(struct replay_state *replay)
{
	note_lost_callers(replay);
	hand_over(TAKE(replay->own), replay->run);
}

struct set_copy {
	struct thread_counts *into;
	const struct thread_counts *from;
};

static uint32_t copy_set(void *context, uint32_t set)
{
	const struct set_copy *copy = context;
	return set_number(copy->into, copy->from->sets[set], copy->from->set_hashes[set]);
}

static void copy_calls(struct thread_counts *into, const struct thread_counts *from)
{
	struct set_copy copy = { into, from };
	call_stacks_copy(&into->calls, &from->calls, (struct set_renumbering){ copy_set, &copy });
	into->calls.set = copy_set(&copy, from->calls.set);
}

void replay_inherit(struct replay_state *replay, const struct replay_state *parent)
{
	copy_calls(replay->own, parent->own);
}

void replay_tidy(struct replay_state *replay)
{
	struct thread_counts *former = replay->own;
	if (arrlenu(former->calls.tree.contexts) < replay->most_contexts && former->size < MOST_COUNTS_SIZE)
		return;
	note_lost_callers(replay);
	replay->own = create_counts(replay->run);
	copy_calls(replay->own, former);
	hand_over(former, replay->run);
	replay->most_contexts = MOST_CONTEXTS + 2 * arrlenu(replay->own->calls.tree.contexts);
}

void replay_set_regions(struct replay_state *replay, struct open_regions open)
{
	note_lost_callers(replay);
	call_stacks_set_regions(&replay->own->calls, set_number(replay->own, open.regions, open.set), true);
}

static uint64_t *count_of(struct thread_counts *own, uint32_t path)
{
	struct sparse_counts *counts = &own->counts[own->calls.set];
	uint64_t *chunk = path / CHUNK_COUNTS < arrlenu(counts->chunks) ? counts->chunks[path / CHUNK_COUNTS] : NULL;
	if (LIKELY(chunk))
		return &chunk[path % CHUNK_COUNTS];
	own->size -= counts->size;
	uint64_t *count = sparse_counts_at(counts, path);
	own->size += counts->size;
	return count;
}

static void add_work(struct replay_state *replay, uint64_t work)
{
	replay->work[WORK_INSTRUCTIONS] += (uint32_t)work;
	replay->work[WORK_BRANCHES] += work >> 32;
}

void replay_count(struct replay_state *replay, uint32_t path, uint64_t count, bool is_work)
{
	struct call_stacks *calls = &replay->own->calls;
	uint64_t work = replay->run->paths.facts[path].work;
	*count_of(replay->own, path) += count;
	if (replay->run->paths.paths[path].are_steps) {
		replay->work[WORK_REP_STEPS] += count;
		return;
	}
	calls->tree.contexts[calls->top->context].instructions += (uint32_t)work;
	add_work(replay, is_work ? work : 0);
}

void replay_arrive(struct replay_state *replay, uint32_t path)
{
	if (replay->pending.kind != RECORD_PLAIN)
		call_stacks_follow(&replay->own->calls, replay->pending, path);
	replay->pending.kind = RECORD_PLAIN;
}

static uint32_t read_word(const uint32_t *at)
{
	return __atomic_load_n(at, __ATOMIC_ACQUIRE);
}

// Reads the records of paths, calls, returns and jumps, and stops at any other or at one that has no counter yet. A
// transfer that is not of a usual kind is left pending. All of a trace passes through here.
static __attribute__((noinline)) void replay_usual(struct replay_state *replay)
{
	struct call_stacks *calls = &replay->own->calls;
	struct call_frame *top = calls->top;
	const struct path_facts *facts = replay->run->paths.facts;
	uint64_t *const *chunks = replay->own->counts[calls->set].chunks;
	const uint32_t counted = LESSER((uint32_t)arrlen(facts), (uint32_t)arrlen(chunks) * CHUNK_COUNTS);
	const uint32_t *at = replay->cursor, *const end = replay->end;
	uint64_t work = 0, credited = 0;
	uint32_t word = read_word(at), path = word >> RECORD_KIND_BITS;
	while (LIKELY(path - 1 < counted - 1 && at < end)) {
		uint32_t kind = word % (1 << RECORD_KIND_BITS), own = path;
		uint64_t *chunk = chunks[path / CHUNK_COUNTS];
		if (UNLIKELY(!chunk || kind > RECORD_JUMP))
			break;
		chunk[path % CHUNK_COUNTS]++;
		work += facts[path].work;
		at += kind == RECORD_PLAIN ? 1 : 2;
		word = read_word(at);
		path = word >> RECORD_KIND_BITS;
		if (kind == RECORD_PLAIN)
			continue;
		calls->tree.contexts[top->context].instructions += (uint32_t)(work - credited);
		credited = work;
		struct call_frame *next = LIKELY(path - 1 < counted - 1)
						  ? call_stacks_follow_quickly(calls, top, kind, own,
									       at[-1] - calls->origin, &facts[path])
						  : NULL;
		if (UNLIKELY(!next)) {
			replay->pending = (struct transfer_record){ kind, own, at[-1] };
			break;
		}
		top = next;
	}
	calls->tree.contexts[top->context].instructions += (uint32_t)(work - credited);
	calls->top = top;
	add_work(replay, work);
	replay->cursor = at;
}

bool replay_to_probe(struct replay_state *replay, struct probe_record *out)
{
	const struct path_table *paths = &replay->run->paths;
	for (uint32_t word; !replay->is_damaged && (word = read_word(replay->cursor));) {
		uint32_t path = word >> RECORD_KIND_BITS, kind = word % (1 << RECORD_KIND_BITS);
		if (replay->cursor >= replay->end || !replay->own->calls.top || !path ||
		    path >= arrlenu(paths->facts) || kind != paths->facts[path].kind) {
			replay->is_damaged = true;
			break;
		}
		replay_arrive(replay, path);
		if (kind == RECORD_PROBE) {
			const struct probe_record *record = (const void *)(((uintptr_t)replay->cursor + 11) / 8 * 8);
			*out = *record;
			replay->cursor = (const uint32_t *)(record + 1);
			return true;
		}
		if (kind == RECORD_REPEAT) {
			replay_count(replay, path, 1, true);
			replay_count(replay, path + 1, arch_recorded_steps(replay->cursor + 1), true);
			replay->cursor += 3;
		} else {
			count_of(replay->own, path);
			replay_usual(replay);
		}
	}
	return false;
}
