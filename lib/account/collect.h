// Adds a thread's sums to the statistics of the run. Each function is false if what it reads cannot be true.
#pragma once

#include "account/statistics.h"
#include "account/view.h"

extern const struct memory_view own_memory;

// Every value is in a sum and in a bucket, but for those of a thread that was killed in the middle of a crossing.
struct bucket_balance {
	uint64_t in_sums, in_buckets, threads;
};

struct collection {
	struct statistics *statistics;
	const struct memory_view *view;
	struct bucket_balance *balance; // Or NULL.
	struct thread_identity thread;
};

bool collect_thread(struct collection collection, uint64_t address);
// The buckets that a family's threads have shared, once all of them have been collected.
bool collect_rows(struct collection collection, uint64_t family);

// These look at a thread that may be running, and see nothing until it has the serial number.
// Returns its calls, and adds its self times to the array *selves, by region.
uint64_t peek_calls(const struct memory_view *view, uint64_t address, uint64_t serial, uint64_t **selves);
// As account_open_since.
uint64_t peek_open_since(const struct memory_view *view, uint64_t address, uint64_t serial);
