// Reads one thread's trace: counts its paths for the regions that are open, and follows its calls.
#pragma once

#include "count/usual_records.h"

// It must stay where it is.
void replay_init(struct replay_state *replay, struct block_counts *run);
void replay_finish(struct replay_state *replay);

// Up to the next probe, whose record it returns. The thread can still change that. NULL at the end of the trace, and
// soon after `pause`.
const struct probe_record *replay_to_probe(struct replay_state *replay, const struct record *pause);
// Adds the simulated costs that a worker still has. That is due before the work is read or the regions change.
void replay_settle(struct replay_state *replay);
// Follows the transfer that the trace has ended with, if any, to where that path begins.
void replay_arrive(struct replay_state *replay, uint32_t path);
// For a simulation, of a path that is not in the trace. `sp` is where a return finds its address.
void replay_simulate(struct replay_state *replay, uint32_t path, uint64_t sp);
// For a rep instruction that is not finished, whose record would be at the cursor.
void replay_simulate_steps(struct replay_state *replay, uint32_t path, uint64_t steps);
// Tells the regions that are open.
void replay_note_lost_callers(struct replay_state *replay);

// These two are for what is not in the trace. The first returns the path's work, which it does not add.
HOT_PATH uint64_t replay_count(struct replay_state *replay, uint32_t path)
{
	struct recent_counts *recent = &replay->run->recent;
	uint64_t work = replay->run->paths.digests[path].work;
	++*recent_counts_at(recent, &recent->counts[replay->calls.set].paths, path);
	recent->tree.instructions[replay->calls.top->context] += (uint32_t)work;
	return work;
}

void replay_count_steps(struct replay_state *replay, uint32_t path, uint64_t steps);

HOT_PATH void replay_enter_set(struct replay_state *replay, uint32_t set)
{
	if (set == replay->calls.set)
		return;
	if (UNLIKELY(replay->calls.has_lost_callers))
		replay_note_lost_callers(replay);
	call_stacks_set_regions(&replay->calls, set, true);
}

HOT_PATH void replay_set_regions(struct replay_state *replay, struct open_regions open)
{
	replay_enter_set(replay, recent_counts_set(&replay->run->recent, open));
}

// What replay_to_probe comes to where the next is near.
HOT_PATH const struct probe_record *replay_to_near_probe(struct replay_state *replay, const struct record *pause)
{
	enum { NEAR = 24 };
	const struct record *record = replay->cursor;
	if (UNLIKELY(replay->simulator || replay->pending.kind || replay->is_damaged ||
		     record + NEAR >= LESSER(pause, replay->end)))
		return replay_to_probe(replay, pause);
	replay->cursor = record = usual_records_replay(replay, record, record + NEAR,
						       &replay->run->recent.counts[replay->calls.set].paths);
	replay->run->recent.records += NEAR;
	uint32_t head = __atomic_load_n(&record->head, __ATOMIC_ACQUIRE);
	if (UNLIKELY((head & KIND_MASK) != RECORD_PROBE || replay->pending.kind || !(head >> RECORD_LENGTH_SHIFT)))
		return replay_to_probe(replay, pause);
	__builtin_prefetch(record + RECORDS_AHEAD);
	replay->cursor += head >> RECORD_LENGTH_SHIFT;
	return (const struct probe_record *)record;
}
