#include "count/replay.h"

#include "account/state.h"

enum { MOST_CONTEXTS = 1 << 18, MOST_COUNTS_SIZE = 64 << 20, BATCH_RECORDS = 512 };
_Static_assert(RECORD_REPEAT == 4, "one bit tells the records that are longer");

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

static uint32_t read_head(const struct record *record)
{
	return __atomic_load_n(&record->head, __ATOMIC_ACQUIRE);
}

// A transfer within a batch of records.
struct transfer_mark {
	uint32_t index;
	uint32_t instructions; // Of the batch, up to here.
};

struct batch {
	uint32_t count, mark_count;
	uint64_t work;
	struct transfer_mark marks[BATCH_RECORDS];
};

// Counts the records of paths, calls, returns and jumps, and stops at any other or at one that has no counter yet. The
// kinds come in no order that the CPU could predict, so nothing here branches on them.
static __attribute__((noinline)) void count_batch(const struct replay_state *replay, struct batch *batch)
{
	const struct path_facts *facts = replay->run->paths.facts;
	uint64_t *const *chunks = replay->own->counts[replay->own->calls.set].chunks;
	const uint32_t counted = LESSER((uint32_t)arrlen(facts), (uint32_t)arrlen(chunks) * CHUNK_COUNTS);
	const struct record *records = replay->cursor;
	const size_t most = LESSER((size_t)(replay->end - records), (size_t)BATCH_RECORDS);
	struct transfer_mark *mark = batch->marks;
	uint64_t work = 0;
	size_t index = 0;
	for (; index < most; index++) {
		uint32_t head = read_head(&records[index]), path = head >> RECORD_KIND_BITS;
		uint64_t *chunk;
		if (UNLIKELY(path - 1 >= counted - 1 || head & RECORD_REPEAT || !(chunk = chunks[path / CHUNK_COUNTS])))
			break;
		__builtin_prefetch(&records[index + BATCH_RECORDS / 2]);
		chunk[path % CHUNK_COUNTS]++;
		work += facts[path].work;
		*mark = (struct transfer_mark){ (uint32_t)index, (uint32_t)work };
		mark += head % RECORD_REPEAT != RECORD_PLAIN;
	}
	batch->count = (uint32_t)index;
	batch->mark_count = (uint32_t)(mark - batch->marks);
	batch->work = work;
}

// A transfer at the end of the batch is left pending.
static __attribute__((noinline)) void follow_batch(struct replay_state *replay, const struct batch *batch)
{
	struct call_stacks *calls = &replay->own->calls;
	struct call_frame *top = calls->top;
	const struct path_facts *facts = replay->run->paths.facts;
	const uint32_t known = (uint32_t)arrlen(facts);
	const struct record *records = replay->cursor;
	uint32_t credited = 0;
	for (const struct transfer_mark *mark = batch->marks, *end = mark + batch->mark_count; mark < end; mark++) {
		const struct record *record = &records[mark->index];
		uint32_t head = read_head(record), arrival = read_head(record + 1) >> RECORD_KIND_BITS,
			 kind = head % RECORD_REPEAT, path = head >> RECORD_KIND_BITS;
		calls->tree.contexts[top->context].instructions += mark->instructions - credited;
		credited = mark->instructions;
		if (UNLIKELY(path >= known)) // The program has changed it meanwhile.
			continue;
		if (UNLIKELY(arrival - 1 >= known - 1)) {
			replay->pending = (struct transfer_record){ kind, path, record->sp };
			continue;
		}
		struct call_frame *next =
			call_stacks_follow_quickly(calls, top, kind, path, record->sp - calls->origin, &facts[arrival]);
		if (UNLIKELY(!next)) {
			calls->top = top;
			call_stacks_follow(calls, (struct transfer_record){ kind, path, record->sp }, arrival);
			next = calls->top;
		}
		top = next;
	}
	calls->tree.contexts[top->context].instructions += (uint32_t)batch->work - credited;
	calls->top = top;
}

static void replay_batch(struct replay_state *replay)
{
	struct batch batch;
	count_batch(replay, &batch);
	follow_batch(replay, &batch);
	add_work(replay, batch.work);
	replay->cursor += batch.count;
}

bool replay_to_probe(struct replay_state *replay, struct probe_record *out)
{
	const struct path_table *paths = &replay->run->paths;
	for (uint32_t word; !replay->is_damaged && (word = read_head(replay->cursor));) {
		uint32_t path = word >> RECORD_KIND_BITS, kind = word % (1 << RECORD_KIND_BITS);
		if (replay->cursor >= replay->end || !replay->own->calls.top || !path ||
		    path >= arrlenu(paths->facts) || kind != paths->facts[path].kind) {
			replay->is_damaged = true;
			break;
		}
		replay_arrive(replay, path);
		if (kind == RECORD_PROBE) {
			memcpy(out, replay->cursor + 1, sizeof *out);
			replay->cursor += 1 + sizeof *out / sizeof *replay->cursor;
			return true;
		}
		if (kind == RECORD_REPEAT) {
			replay_count(replay, path, 1, true);
			replay_count(replay, path + 1, *(const uint64_t *)(replay->cursor + 1), true);
			replay->cursor += 2;
		} else {
			count_of(replay->own, path);
			replay_batch(replay);
		}
	}
	return false;
}
