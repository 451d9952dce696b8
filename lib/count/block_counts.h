// How often each instruction ran in each region, over all the threads and processes of a run.
#pragma once

#include "count/fragment.h"
#include "profile/code.h"

struct block_counts;
struct block_counts *block_counts_create(void);
void block_counts_destroy(struct block_counts *block_counts); // Accepts NULL.

// What names the code of a process that has no file. It lasts as long as the counts.
struct jit_code *block_counts_add_process(struct block_counts *block_counts, pid_t pid);
// Adds `count` runs of a path of `fragment` to the array `regions`, and what that comes to, to `work`.
void block_counts_add(struct block_counts *block_counts, const uint32_t *regions, const struct fragment *fragment,
		      struct fragment_path path, uint64_t count, uint64_t work[WORK_COUNT]);

// An array, the costliest first, for code_functions_free. Adds the files that they are in to the array *binaries.
struct code_function *block_counts_functions(struct block_counts *block_counts, uint32_t region,
					     struct binary ***binaries);
