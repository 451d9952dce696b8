// What --simulate adds to a profile: its events, and the caches that they were counted with.
#pragma once

#include <stdint.h>

enum simulated_event {
	SIM_LOADS,
	SIM_STORES,
	SIM_L1I_MISSES,
	SIM_L1D_MISSES,
	SIM_LL_MISSES,
	SIM_BRANCH_MISSES,
	SIM_CYCLES,
	SIM_EVENT_COUNT,
};

enum { MOST_WAYS = 64 };

// Sizes are in bytes.
struct cache_shape {
	uint64_t size;
	uint32_t ways;
};

// All is 0 where nothing is simulated.
struct cache_model {
	struct cache_shape l1i, l1d, ll;
	uint32_t line;
};

// What sim-cycles charges for these, of which the simulated top-down shares follow. The rest of it is the back end's.
#define CYCLES_PER_INSTRUCTION 1
#define CYCLES_PER_L1I_MISS 20
#define CYCLES_PER_BRANCH_MISS 40
