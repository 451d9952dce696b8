// From the counts of paths to functions, blocks and instructions. What is known of an instruction is looked up once,
// for all regions.
#pragma once

#include "count/paths.h"
#include "count/sparse_counts.h"
#include "profile/code.h"

struct listing;
// Of the code that has a count in any of the array `regions`. `paths` is borrowed.
struct listing *listing_create(const struct path_table *paths, const struct sparse_counts *regions, bool has_blocks);
void listing_destroy(struct listing *listing); // Accepts NULL.
// An array, the costliest first, for code_functions_free. Adds the files that they are in to the array *binaries.
struct code_function *listing_functions(struct listing *listing, const struct sparse_counts *counts,
					const struct sparse_counts *costs, struct binary ***binaries);
// The place of a function of the run in the latest such array. One that ran no instruction there is added to it.
uint32_t listing_index_of(struct listing *listing, uint32_t function, struct code_function **functions);
