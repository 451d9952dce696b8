// Reads one thread's trace: counts its paths for the regions that are open, and follows its calls.
#pragma once

#include "account/summary.h"
#include "count/block_counts.h"
#include "count/call_stacks.h"

// What a thread has counted since it last added that to the run's counts.
struct thread_counts {
	struct call_stacks calls;
	// Arrays, by the number of a set of regions that were open together. The first is empty.
	uint32_t **sets;
	uint64_t *set_hashes;
	struct sparse_counts *counts, *costs;
	struct address_map sets_by_hash;
	size_t size; // Of the memory of `counts` and `costs`.
	// A set that stays for long has a plain array for a while, which is quicker.
	uint64_t *dense; // array, by path
	uint32_t dense_set;
	uint64_t sparse_records; // In long runs, since that was chosen.
};

struct replay_state {
	const struct record *cursor, *end; // In the trace.
	uint64_t work[WORK_COUNT];	   // Since its user last cleared this.
	bool is_damaged;		   // The trace cannot be true. Its user clears this.
	struct transfer_record pending;
	struct thread_counts *own;
	struct block_counts *run;
	size_t most_contexts;
	struct simulator *simulator; // NULL without a simulation.
};

// It must stay where it is.
void replay_init(struct replay_state *replay, struct block_counts *run);
// Adds what it has counted to the run's counts.
void replay_finish(struct replay_state *replay);
// For a forked child, which goes on in its parent's calls.
void replay_inherit(struct replay_state *replay, const struct replay_state *parent);

// Up to the next probe, whose record it copies. False at the end of the trace, and soon after `pause`, unless that
// is NULL.
bool replay_to_probe(struct replay_state *replay, const struct record *pause, struct probe_record *out);
// Follows the transfer that the trace has ended with, if any, to where that path begins.
void replay_arrive(struct replay_state *replay, uint32_t path);
// For what is not in the trace. It is added to `work` only if `is_work`.
void replay_count(struct replay_state *replay, uint32_t path, uint64_t count, bool is_work);
// For a simulation, of a path that is not in the trace. `sp` is where a return finds its address.
void replay_simulate(struct replay_state *replay, uint32_t path, uint64_t sp);
// For a rep instruction that is not finished, whose record would be at the cursor.
void replay_simulate_steps(struct replay_state *replay, uint32_t path, uint64_t steps);
void replay_set_regions(struct replay_state *replay, struct open_regions open);
// Keeps its memory within bounds, by adding to the run's counts early.
void replay_tidy(struct replay_state *replay);
