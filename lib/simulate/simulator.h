// One thread's caches and predictors, which its records are run through. A record may hold anything.
#pragma once

#include "simulate/worker.h"

struct simulator;
// It borrows the models.
struct simulator *simulator_create(const struct cache_model *caches, const struct model_table *models,
				   struct cost_sink sink);
void simulator_destroy(struct simulator *simulator); // Accepts NULL.
// For a forked child, which finds the caches and predictors as its parent left them.
void simulator_copy(struct simulator *to, struct simulator *from);

// The worker runs its caches from now on. The sink then lacks their costs until simulator_settle, which also ends this.
void simulator_use_worker(struct simulator *simulator, struct cache_worker *worker);
struct cache_worker *simulator_worker(const struct simulator *simulator); // Or NULL.
void simulator_settle(struct simulator *simulator);

enum { SIMULATED_RECORDS = 128 };

struct simulated_batch {
	size_t count, length;			      // In records, and in words of the trace.
	struct record records[SIMULATED_RECORDS + 1]; // Without their addresses. The one after the last is 0.
};

// Runs some records of paths, calls, returns and jumps. It stops at any other, and at one whose path has no model. It
// may read a record's length beyond `end`. It clears the heads of those that it takes.
void simulator_run(struct simulator *simulator, uint64_t *trace, const uint64_t *end, struct simulated_batch *out);
// For one instruction that is no conditional or indirect jump. `sp` is where a return finds its address. If it is
// repeated, its steps are left out.
void simulator_run_one(struct simulator *simulator, const struct path_model *model, uint64_t sp);
// The steps of a repeated instruction. False if no machine has the memory for so many.
bool simulator_repeat(struct simulator *simulator, const struct path_model *model, const uint64_t *record,
		      uint64_t steps);
