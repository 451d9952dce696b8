// The calls in each region, summed over all the trees of a run.
#pragma once

#include "count/call_tree.h"
#include "count/paths.h"
#include "count/sparse_counts.h"
#include "profile/profile.h"

// Of a region. Functions have the run's numbers.
struct call_graph {
	struct call_sum {
		uint64_t key; // The caller above the callee. For the callee's own sum the caller is NO_FUNCTION_NUMBER.
		uint64_t calls, inclusive;
		uint32_t site, site_context; // A path, or 0, and where in the latest tree it was taken.
	} * sums;			     // map
	struct graph_context {
		uint64_t key; // The parent's index, or NO_CONTEXT, above the function.
		uint64_t instructions;
	} * contexts; // map
	uint64_t instructions;
	bool is_cut, has_lost_callers;
};

// *graphs is an array by region, which grows as needed.
struct call_graph *call_graph_of(struct call_graph **graphs, uint32_t region);
void call_graphs_add_tree(struct call_graph **graphs, const struct call_tree *tree);
// The stubs that fragments have run through, which the trees leave in their callers.
void call_graph_add_stubs(struct call_graph *graph, const struct path_table *paths, const struct sparse_counts *counts);
void call_graph_release(struct call_graph *graph);
// The result has its functions in their final order. `index_of` gives the place among them of a function's number.
struct function_indexes {
	uint32_t (*index_of)(void *context, uint32_t function);
	void *context;
};
void call_graph_result(const struct call_graph *graph, const struct path_table *paths, struct function_indexes indexes,
		       struct region_result *result);
