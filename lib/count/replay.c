#include "count/replay.h"

#include "count/simulation.h"

enum { LONG_RUN = 32 };

static inline uint64_t *costs_of(void *context, uint32_t instruction)
{
	struct replay_state *replay = context;
	struct recent_counts *recent = &replay->run->recent;
	return recent_counts_at(recent, &recent->counts[replay->calls.set].costs, instruction * COSTS_PER_INSTRUCTION);
}

static void count_branch_misses(void *context, const uint32_t *instructions, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		uint64_t *costs = costs_of(context, instructions[i]);
		costs[SIM_BRANCH_MISSES]++;
		costs[SIM_CYCLES] += CYCLES_PER_BRANCH_MISS;
	}
}

void replay_init(struct replay_state *replay, struct block_counts *run)
{
	*replay = (struct replay_state){ .calls = { .tree = &run->recent.tree, .paths = &run->paths }, .run = run };
	arrput(run->recent.threads, &replay->calls);
	struct cost_sink sink = { &replay->work[WORK_FIRST_SIMULATED], costs_of, count_branch_misses, replay };
	if (run->paths.caches.line)
		replay->simulator = simulator_create(&run->paths.caches, &run->paths.models, sink);
}

void replay_note_lost_callers(struct replay_state *replay)
{
	FOR_EACH(region, replay->run->recent.sets[replay->calls.set])
		call_graph_of(&replay->run->graphs, *region)->has_lost_callers = true;
	replay->calls.has_lost_callers = false;
}

void replay_finish(struct replay_state *replay)
{
	struct call_stacks **threads = replay->run->recent.threads;
	size_t at = arrlenu(threads) - 1;
	simulator_destroy(TAKE(replay->simulator));
	if (replay->calls.has_lost_callers)
		replay_note_lost_callers(replay);
	while (threads[at] != &replay->calls)
		at--;
	arrdelswap(threads, at);
	call_stacks_clear(&replay->calls);
}

void replay_settle(struct replay_state *replay)
{
	if (replay->simulator)
		simulator_settle(replay->simulator);
}

void replay_count_steps(struct replay_state *replay, uint32_t path, uint64_t steps)
{
	struct recent_counts *recent = &replay->run->recent;
	*recent_counts_at(recent, &recent->counts[replay->calls.set].paths, path) += steps;
	replay->work[WORK_REP_STEPS] += steps;
}

void replay_simulate(struct replay_state *replay, uint32_t path, uint64_t sp)
{
	if (replay->simulator)
		simulator_run_one(replay->simulator, simulation_model(&replay->run->paths, path), sp);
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
	replay_add_work(replay, replay_count(replay, path));
	replay_count_steps(replay, path + 1, steps);
	replay_simulate(replay, path, 0);
	replay_simulate_steps(replay, path, steps);
	replay->cursor += replay->simulator ? simulation_model(&replay->run->paths, path)->length : 2;
}

void replay_arrive(struct replay_state *replay, uint32_t path)
{
	if (replay->pending.kind != RECORD_PLAIN)
		call_stacks_follow(&replay->calls, replay->pending, path);
	replay->pending.kind = RECORD_PLAIN;
}

static __attribute__((noinline)) const struct record *
replay_in_digests(struct replay_state *replay, const struct record *first, const struct record *end)
{
	return usual_records_replay(replay, first, end, NULL);
}

// Returns the first record that it has not taken.
static __attribute__((noinline)) const struct record *replay_usual(struct replay_state *replay,
								   const struct record *first, const struct record *end)
{
	struct recent_counts *recent = &replay->run->recent;
	bool has_digests = replay->calls.set == recent->digest_set;
	const struct record *next =
		has_digests ? replay_in_digests(replay, first, end)
			    : usual_records_replay(replay, first, end, &recent->counts[replay->calls.set].paths);
	recent->records += (size_t)(next - first) + 1;
	if (!has_digests && next - first >= LONG_RUN)
		recent_counts_note_run(recent, replay->calls.set, (size_t)(next - first));
	return next;
}

// The path of a record, or 0 if it cannot be true.
static inline uint32_t path_of(const struct replay_state *replay, uint32_t head)
{
	const struct path_facts *facts = replay->run->paths.facts;
	uint32_t path = head % (1 << RECORD_LENGTH_SHIFT) >> RECORD_KIND_BITS;
	return path < arrlenu(facts) && head % (1 << RECORD_KIND_BITS) == facts[path].kind ? path : 0;
}

// For a record that the loop has stopped at, or has yet to see. Returns the first that is left.
static const struct record *replay_from(struct replay_state *replay, const struct record *record,
					const struct record *end, uint32_t path)
{
	struct recent_counts *recent = &replay->run->recent;
	replay_arrive(replay, path);
	recent_counts_at(recent, &recent->counts[replay->calls.set].paths, path);
	const struct record *next = replay_usual(replay, record, end);
	replay->is_damaged |= next == record;
	return next;
}

// The simulator takes the addresses out of the records, and the rest is counted as ever.
static void replay_simulated(struct replay_state *replay, uint32_t first_path)
{
	struct path_table *paths = &replay->run->paths;
	struct simulated_batch batch;
	simulation_model(paths, first_path);
	simulator_run(replay->simulator, (uint64_t *)replay->cursor, (const uint64_t *)replay->end, &batch);
	replay->cursor += batch.length;
	replay->is_damaged = !batch.count;
	for (const struct record *record = batch.records, *end = record + batch.count;
	     record < end && !replay->is_damaged;) {
		uint32_t path = path_of(replay, record->head);
		if (!(replay->is_damaged = !path))
			record = replay_from(replay, record, end, path);
	}
}

const struct probe_record *replay_to_probe(struct replay_state *replay, const struct record *pause)
{
	const struct record *end = LESSER(pause, replay->end);
	while (!replay->is_damaged && replay->cursor < pause) {
		uint32_t head = __atomic_load_n(&replay->cursor->head, __ATOMIC_ACQUIRE), path = path_of(replay, head);
		if (!head || (replay->is_damaged = replay->cursor >= end || !replay->calls.top || !path))
			break;
		if (head % (1 << RECORD_KIND_BITS) == RECORD_PROBE) {
			const struct probe_record *probe = (const struct probe_record *)replay->cursor;
			replay_arrive(replay, path);
			replay->cursor += GREATER(head >> RECORD_LENGTH_SHIFT, 1U);
			return probe;
		}
		if (head % (1 << RECORD_KIND_BITS) == RECORD_REPEAT) {
			replay_arrive(replay, path);
			replay_repeated(replay, path);
		} else if (replay->simulator) {
			replay_simulated(replay, path);
		} else {
			replay->cursor = replay_from(replay, replay->cursor, end, path);
		}
	}
	return NULL;
}
