// Cachegrind's branch predictors.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { HISTORY_BITS = 7, BRANCH_ADDRESS_BITS = 7, PREDICTED_TARGETS = 512 };

// It starts as all 0.
struct predictor {
	uint32_t history; // The latest outcome is the lowest bit.
	uint8_t counters[1 << (HISTORY_BITS + BRANCH_ADDRESS_BITS)];
	uint64_t targets[PREDICTED_TARGETS];
};

// A conditional one.
struct branch {
	uint32_t instruction;
	uint16_t address; // Its low BRANCH_ADDRESS_BITS.
	uint16_t taken;
};

// An indirect jump or call.
struct indirect_jump {
	uint32_t instruction, address; // The low half of that.
	uint64_t target;
};

// Each learns from so many in turn, lists the instructions of those that it mispredicts, and returns their number.
// `missed` has room for all.
size_t predictor_run_branches(struct predictor *predictor, const struct branch *branches, size_t count,
			      uint32_t *missed);
size_t predictor_run_jumps(struct predictor *predictor, const struct indirect_jump *jumps, size_t count,
			   uint32_t *missed);
