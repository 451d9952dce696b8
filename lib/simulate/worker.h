// A thread of perforate's own that runs the jobs of one thread's caches, while the replay goes on with the rest.
#pragma once

#include "simulate/caches.h"

enum { MOST_JOB_WORDS = 16 << 10 };

struct cache_worker;
// NULL if no thread can be started.
struct cache_worker *worker_create(void);
// It has been settled.
void worker_destroy(struct cache_worker *worker);

// Copies the job, and waits if many are queued. Until the worker is settled, the caches are its alone, and it takes no
// others. The job's instructions have numbers up to `instruction_count`.
void worker_add(struct cache_worker *worker, struct caches *caches, const struct cache_job *job,
		uint32_t instruction_count);
// Whether it has nothing to do.
bool worker_is_idle(struct cache_worker *worker);
// Finishes all jobs, and hands over what they have cost.
void worker_settle(struct cache_worker *worker, const struct cost_sink *sink);
