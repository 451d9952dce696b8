#include "count/replay.h"

#include "account/state.h"
#include "count/batch.h"
#include "count/simulation.h"

enum { MOST_CONTEXTS = 1 << 18, MOST_COUNTS_SIZE = 64 << 20, LONG_RUN = 32 };

static uint32_t set_number(struct thread_counts *own, const uint32_t *regions, uint64_t hash)
{
	uintptr_t number = arrlen(regions) ? (uintptr_t)address_map_get(&own->sets_by_hash, hash) : 0;
	if (number || (!arrlen(regions) && own->sets))
		return (uint32_t)number;
	number = arrlenu(own->sets);
	arrput(own->sets, COPY_OF((uint32_t *)regions));
	arrput(own->set_hashes, hash);
	arrput(own->counts, (struct sparse_counts){ 0 });
	arrput(own->costs, (struct sparse_counts){ 0 });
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

static uint64_t *count_in(struct thread_counts *own, struct sparse_counts *counts, uint32_t index)
{
	uint64_t *count = sparse_counts_find(counts, index);
	if (LIKELY(count))
		return count;
	own->size -= counts->size;
	count = sparse_counts_at(counts, index);
	own->size += counts->size;
	return count;
}

static uint64_t *count_of(struct thread_counts *own, uint32_t set, uint32_t path)
{
	return count_in(own, &own->counts[set], path);
}

static uint64_t *costs_of(void *context, uint32_t instruction)
{
	struct thread_counts *own = ((struct replay_state *)context)->own;
	return count_in(own, &own->costs[own->calls.set], instruction * COSTS_PER_INSTRUCTION);
}

void replay_init(struct replay_state *replay, struct block_counts *run)
{
	*replay = (struct replay_state){ .own = create_counts(run), .run = run, .most_contexts = MOST_CONTEXTS };
	struct cost_sink sink = { &replay->work[WORK_FIRST_SIMULATED], costs_of, replay };
	if (run->paths.caches.line)
		replay->simulator = simulator_create(&run->paths.caches, sink);
}

static void empty_dense(struct thread_counts *own)
{
	for (uint32_t path = 0; path < arrlenu(own->dense); path++)
		if (own->dense[path])
			*count_of(own, own->dense_set, path) += own->dense[path];
	arrfree(own->dense);
}

static void hand_over(struct thread_counts *own, struct block_counts *run)
{
	empty_dense(own);
	call_graphs_add_tree(&run->graphs, &own->calls.tree);
	for (size_t set = 0; set < arrlenu(own->sets); set++) {
		FOR_EACH(region, own->sets[set])
			block_counts_add(run, *region, &own->counts[set], &own->costs[set]);
		sparse_counts_release(&own->counts[set]);
		sparse_counts_release(&own->costs[set]);
		arrfree(own->sets[set]);
	}
	call_stacks_clear(&own->calls);
	call_tree_release(&own->calls.tree);
	address_map_clear(&own->sets_by_hash);
	arrfree(own->sets);
	arrfree(own->set_hashes);
	arrfree(own->counts);
	arrfree(own->costs);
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
	simulator_destroy(TAKE(replay->simulator));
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
	struct thread_counts *own = replay->own;
	if (arrlen(open.regions) ? own->calls.set && own->set_hashes[own->calls.set] == open.set : !own->calls.set)
		return;
	note_lost_callers(replay);
	call_stacks_set_regions(&own->calls, set_number(own, open.regions, open.set), true);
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
	*count_of(replay->own, calls->set, path) += count;
	if (replay->run->paths.paths[path].are_steps) {
		replay->work[WORK_REP_STEPS] += count;
		return;
	}
	calls->tree.instructions[calls->top->context] += (uint32_t)work;
	add_work(replay, is_work ? work : 0);
}

void replay_simulate(struct replay_state *replay, uint32_t path, uint64_t sp)
{
	const uint64_t record[] = { 0, sp, sp }; // One word or two are for its fetch.
	if (replay->simulator)
		simulator_run_one(replay->simulator, simulation_model(&replay->run->paths, path), record);
}

void replay_simulate_steps(struct replay_state *replay, uint32_t path, uint64_t steps)
{
	if (replay->simulator)
		replay->is_damaged |= !simulator_repeat(replay->simulator, simulation_model(&replay->run->paths, path),
							(const uint64_t *)replay->cursor, steps);
}

static void replay_repeated(struct replay_state *replay, uint32_t path)
{
	uint64_t steps = *(const uint64_t *)(replay->cursor + 1);
	replay_count(replay, path, 1, true);
	replay_count(replay, path + 1, steps, true);
	replay_simulate(replay, path, 0);
	replay_simulate_steps(replay, path, steps);
	replay->cursor += replay->simulator ? simulation_model(&replay->run->paths, path)->length : 2;
}

void replay_arrive(struct replay_state *replay, uint32_t path)
{
	if (replay->pending.kind != RECORD_PLAIN)
		call_stacks_follow(&replay->own->calls, replay->pending, path);
	replay->pending.kind = RECORD_PLAIN;
}

// Emptying the array takes a step for each path, so a set gets it only after more records than that.
static bool has_dense(struct thread_counts *own, size_t paths)
{
	if (own->sparse_records > 2 * paths) {
		empty_dense(own);
		own->dense_set = own->calls.set;
		own->sparse_records = 0;
	} else if (!own->dense || own->dense_set != own->calls.set) {
		return false;
	}
	size_t known = arrlenu(own->dense);
	if (known < paths)
		memset(arraddnptr(own->dense, paths - known), 0, (paths - known) * sizeof *own->dense);
	return true;
}

// The first record is of that path. Returns how many it has taken.
static size_t replay_batch(struct replay_state *replay, const struct record *records, size_t most, uint32_t path)
{
	struct thread_counts *own = replay->own;
	const struct path_digest *digests = replay->run->paths.digests;
	struct batch batch;
	batch.records = records;
	batch.most = LESSER(most, (size_t)BATCH_RECORDS);
	if (has_dense(own, arrlenu(digests))) {
		batch_count_dense(&batch, digests, own->dense);
	} else {
		count_of(own, own->calls.set, path);
		batch_count_sparse(&batch, digests, &own->counts[own->calls.set]);
		own->sparse_records += batch_length(&batch) >= LONG_RUN ? batch_length(&batch) : 0;
	}
	batch_follow(&batch, &own->calls, &replay->pending);
	replay->work[WORK_INSTRUCTIONS] += (uint32_t)batch.tally >> TALLY_INSTRUCTIONS;
	replay->work[WORK_BRANCHES] += (uint16_t)(batch.tally >> TALLY_BRANCHES);
	return batch_length(&batch);
}

// The simulator takes the addresses out of the records, and the rest is counted as ever.
static void replay_simulated(struct replay_state *replay, uint32_t first_path)
{
	struct path_table *paths = &replay->run->paths;
	struct simulated_batch batch;
	simulation_model(paths, first_path);
	simulator_run(replay->simulator, paths->models, arrlenu(paths->models), (const uint64_t *)replay->cursor,
		      (const uint64_t *)replay->end, &batch);
	replay->cursor += batch.length;
	replay->is_damaged = !batch.count;
	for (size_t done = 0, taken; done < batch.count && !replay->is_damaged; done += taken) {
		uint32_t path = batch.records[done].head >> RECORD_KIND_BITS;
		replay_arrive(replay, path);
		taken = replay_batch(replay, batch.records + done, batch.count - done, path);
		replay->is_damaged = !taken;
	}
}

bool replay_to_probe(struct replay_state *replay, const struct record *pause, struct probe_record *out)
{
	const struct path_table *paths = &replay->run->paths;
	for (uint32_t word; !replay->is_damaged && !(pause && replay->cursor >= pause) &&
			    (word = __atomic_load_n(&replay->cursor->head, __ATOMIC_ACQUIRE));) {
		uint32_t path = (replay->simulator ? word % (1 << RECORD_LENGTH_SHIFT) : word) >> RECORD_KIND_BITS,
			 kind = word % (1 << RECORD_KIND_BITS);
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
		if (kind == RECORD_REPEAT)
			replay_repeated(replay, path);
		else if (replay->simulator)
			replay_simulated(replay, path);
		else
			replay->cursor +=
				replay_batch(replay, replay->cursor, (size_t)(replay->end - replay->cursor), path);
	}
	return false;
}
