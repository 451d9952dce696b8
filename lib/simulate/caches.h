// Runs the accesses of records through one thread's caches, and charges their misses. A record may hold anything.
#pragma once

#include "simulate/costs.h"
#include "simulate/path_model.h"

enum cache_job_kind {
	JOB_RECORDS,
	JOB_INSTRUCTION, // One record, of one instruction. If that is repeated, its steps are left out.
	JOB_STEPS,	 // Those of one record of a repeated instruction.
};

// It repeats its model's counts, so that the loops over the tests need not wait for the model to be loaded.
struct listed_record {
	uint16_t start; // Among the words of its job.
	struct test_counts counts;
};

// The first word of a record is 0, and so serves for constant addresses.
struct cache_job {
	enum cache_job_kind kind;
	size_t count, length; // In records and in words.
	const struct path_model *const *models;
	const struct listed_record *records;
	const uint64_t *words;
	uint64_t steps;
};

struct caches;
struct caches *caches_create(const struct cache_model *model);
void caches_destroy(struct caches *caches);
// `to` has the same model, and has not been used.
void caches_copy(struct caches *to, const struct caches *from);
// It allocates nothing.
void caches_run(struct caches *caches, const struct cache_job *job, const struct cost_sink *sink);
// For a repeated instruction: the bytes that one step moves, or 0 if it moves them to or from a port.
uint32_t caches_step_size(const struct path_model *model);
