// Cachegrind's branch predictors.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { HISTORY_BITS = 7, BRANCH_ADDRESS_BITS = 7, PREDICTED_TARGETS = 512, MOST_PREDICTED = 64 };

// It starts as all 0.
struct predictor {
	uint64_t history; // The latest outcome is the lowest bit.
	uint8_t counters[1 << (HISTORY_BITS + BRANCH_ADDRESS_BITS)];
	uint64_t targets[PREDICTED_TARGETS];
};

// All that a predictor needs of a conditional branch.
static inline uint8_t branch_code(uint64_t address, bool taken)
{
	return (uint8_t)(address % (1 << BRANCH_ADDRESS_BITS) * 2 + taken);
}

// Learns from 1 to MOST_PREDICTED in turn. Returns a bit for each that it mispredicts, of which the last has the
// lowest.
uint64_t predictor_run_branches(struct predictor *predictor, const uint8_t *codes, size_t count);

// For an indirect jump or call.
static inline bool predictor_misses_jump(struct predictor *predictor, uint32_t address, uint64_t target)
{
	uint64_t *latest = &predictor->targets[address % PREDICTED_TARGETS], former = *latest;
	*latest = target;
	return former != target;
}
