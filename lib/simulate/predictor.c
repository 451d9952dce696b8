#include "simulate/predictor.h"

// What a simulated CPU mispredicts, a real one mostly does too, so nothing here branches on that. Nor does the address
// of a store depend on it, as the CPU would hold back the loads of the counters until it knew that address.
uint64_t predictor_run_branches(struct predictor *predictor, const uint8_t *codes, size_t count)
{
	// By the counter, and then by the outcome.
	static const uint8_t next[] = { 0, 1, 0, 2, 1, 3, 2, 3 };
	uint64_t history = predictor->history, predicted = 0;
#pragma GCC unroll 4
	for (const uint8_t *code = codes; code < codes + count; code++) {
		size_t taken = *code & 1;
		uint8_t *counter =
			&predictor->counters[(history % (1 << HISTORY_BITS) << BRANCH_ADDRESS_BITS) + *code / 2];
		size_t state = *counter;
		*counter = next[2 * state + taken];
		predicted = 2 * predicted + state / 2;
		history = 2 * history + taken;
	}
	predictor->history = history;
	return (predicted ^ history) & UINT64_MAX >> (MOST_PREDICTED - count);
}
