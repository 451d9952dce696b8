// What a simulated CPU mispredicts, a real one mostly does too, so nothing here branches on that.
#include "simulate/predictor.h"

size_t predictor_run_branches(struct predictor *predictor, const struct branch *branches, size_t count,
			      uint32_t *missed)
{
	// By the counter, and then by the outcome.
	static const uint8_t next[] = { 0, 1, 0, 2, 1, 3, 2, 3 }, misses[] = { 0, 1, 0, 1, 1, 0, 1, 0 };
	size_t history = predictor->history, missed_count = 0;
	for (const struct branch *branch = branches; branch < branches + count; branch++) {
		uint8_t *counter = &predictor->counters[history << BRANCH_ADDRESS_BITS | branch->address];
		size_t taken = branch->taken, state = 2 * (size_t)*counter + taken;
		missed[missed_count] = branch->instruction;
		missed_count += misses[state];
		history = (2 * history + taken) % (1 << HISTORY_BITS);
		*counter = next[state];
	}
	predictor->history = (uint32_t)history;
	return missed_count;
}

size_t predictor_run_jumps(struct predictor *predictor, const struct indirect_jump *jumps, size_t count,
			   uint32_t *missed)
{
	size_t missed_count = 0;
	for (const struct indirect_jump *jump = jumps; jump < jumps + count; jump++) {
		uint64_t *latest = &predictor->targets[jump->address % PREDICTED_TARGETS];
		missed[missed_count] = jump->instruction;
		missed_count += *latest != jump->target;
		*latest = jump->target;
	}
	return missed_count;
}
