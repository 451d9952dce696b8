// Cachegrind's branch predictors. Each function returns whether the branch was mispredicted, and learns from it.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { HISTORY_BITS = 7, BRANCH_ADDRESS_BITS = 7, PREDICTED_TARGETS = 512 };

// It starts as all 0.
struct predictor {
	uint64_t history; // The latest outcome is the lowest bit.
	uint8_t counters[1 << (HISTORY_BITS + BRANCH_ADDRESS_BITS)];
	uint64_t targets[PREDICTED_TARGETS];
};

static inline bool predictor_branch(struct predictor *predictor, uint64_t address, bool taken)
{
	static const uint8_t next[2][4] = { { 0, 0, 1, 2 }, { 1, 2, 3, 3 } };
	uint64_t history = predictor->history % (1 << HISTORY_BITS);
	uint8_t *counter = &predictor->counters[history << BRANCH_ADDRESS_BITS | address % (1 << BRANCH_ADDRESS_BITS)];
	uint8_t before = *counter;
	*counter = next[taken][before];
	predictor->history = history << 1 | taken;
	return before >> 1 != taken;
}

static inline bool predictor_jump(struct predictor *predictor, uint64_t address, uint64_t target)
{
	uint64_t *latest = &predictor->targets[address % PREDICTED_TARGETS], before = *latest;
	*latest = target;
	return before != target;
}
