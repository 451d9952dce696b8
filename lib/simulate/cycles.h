// The formula of sim-cycles. Its unit is the time of a simple instruction, which is about half of a real cycle.
#pragma once

#include "arch/accesses.h"
#include "profile/simulation.h"

// Beside those of profile/simulation.h. A miss of the last level is one of the first too, and is charged for both.
enum {
	CYCLES_PER_L1D_MISS = 20,
	CYCLES_PER_LL_MISS = 150,
	CYCLES_PER_PREFETCHED_L1D_MISS = 2,
	CYCLES_PER_PREFETCHED_LL_MISS = 8,
	CYCLES_PER_LANE = 2,
	CYCLES_PER_STRING_STEP = 4,
	BULK_BYTES_PER_CYCLE = 16,
};

// Adds what `runs` runs of an instruction cost, whatever the caches and the predictors hold.
void cycles_add_fixed(const struct insn *insn, uint64_t runs, uint64_t costs[SIM_EVENT_COUNT]);
// What the steps of a repeated instruction add, each of which moves `size` bytes.
uint64_t cycles_of_steps(enum slowness slowness, uint64_t steps, uint32_t size);
