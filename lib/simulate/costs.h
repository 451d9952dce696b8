// Where simulated costs go, as SIM_EVENT_COUNT numbers each.
#pragma once

#include "profile/simulation.h"

#include <stddef.h>

struct cost_sink {
	uint64_t *totals;
	// An instruction's own do not get what cycles_add_fixed gives.
	uint64_t *(*of_instruction)(void *context, uint32_t instruction);
	// Adds a miss of a branch, and its cycles, to the own costs of each. The caches do without it.
	void (*count_branch_misses)(void *context, const uint32_t *instructions, size_t count);
	void *context;
};
