// How often each path ran in each region, and who called whom, over all the threads and processes of a run.
#pragma once

#include "count/call_graph.h"
#include "count/recent_counts.h"

struct block_counts {
	struct path_table paths;
	struct recent_counts recent;
	struct sparse_counts *regions; // array
	struct sparse_counts *costs;   // array, by region: what instructions have cost in the simulation
	struct call_graph *graphs;     // array, by region
	struct jit_code **jits;	       // array
	struct listing *listing;       // Made when the first result is asked for.
	bool omits_blocks;
};

// With `omits_blocks`, the functions of the results may have none.
struct block_counts *block_counts_create(bool omits_blocks);
void block_counts_destroy(struct block_counts *block_counts); // Accepts NULL.

// What names the code of a process that has no file. It lasts as long as the counts.
struct jit_code *block_counts_add_process(struct block_counts *block_counts, pid_t pid);
// Adds the recent counts to those of the regions, and renews them.
void block_counts_take_recent(struct block_counts *block_counts);

// Fills in the functions, the costliest first, and their calls. Adds the files that they are in to the array *binaries.
void block_counts_result(struct block_counts *block_counts, uint32_t region, struct region_result *result,
			 struct binary ***binaries);
