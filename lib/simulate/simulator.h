// One thread's caches and predictors, which its records are run through. A record may hold anything.
#pragma once

#include "simulate/path_model.h"

// Where the costs go, as SIM_EVENT_COUNT numbers each.
struct cost_sink {
	uint64_t *totals;
	// An instruction's own do not get what cycles_add_fixed gives.
	uint64_t *(*of_instruction)(void *context, uint32_t instruction);
	// Adds a miss of a branch, and its cycles, to the own costs of each.
	void (*count_branch_misses)(void *context, const uint32_t *instructions, size_t count);
	void *context;
};

struct simulator;
struct simulator *simulator_create(const struct cache_model *caches, struct cost_sink sink);
void simulator_destroy(struct simulator *simulator); // Accepts NULL.
// For a forked child, which finds the caches and predictors as its parent left them.
void simulator_copy(struct simulator *to, const struct simulator *from);

enum { SIMULATED_RECORDS = 128 };

struct simulated_batch {
	size_t count, length;			      // In records, and in words of the trace.
	struct record records[SIMULATED_RECORDS + 1]; // Without their addresses. The one after the last is 0.
};

// Runs some records of paths, calls, returns and jumps. It stops at any other, and at one whose path has no model among
// the first `model_count`. It may read a record's length beyond `end`. It clears the heads of those that it takes.
void simulator_run(struct simulator *simulator, struct path_model *const *models, size_t model_count, uint64_t *trace,
		   const uint64_t *end, struct simulated_batch *out);
// For one instruction that is no conditional or indirect jump, and a record whose first word is 0. If it is repeated,
// its steps are left out.
void simulator_run_one(struct simulator *simulator, const struct path_model *model, const uint64_t *record);
// The steps of a repeated instruction. False if no machine has the memory for so many.
bool simulator_repeat(struct simulator *simulator, const struct path_model *model, const uint64_t *record,
		      uint64_t steps);
