// The calling-context tree, which all threads share. A context also tells which set of regions was open, so that each
// region's calls can be read off it afterwards.
//
// Recursion leads back to an earlier context, but only to one that has the same functions above it. So a function's
// inclusive cost is exactly that of the contexts that have it on their way to the root.
#pragma once

#include "base/containers.h"
#include "base/hints.h"

enum { ROOT_CONTEXT = 0 };
#define NO_FUNCTION_NUMBER UINT32_MAX

struct context {
	uint32_t parent, function, set;
	bool continues;	    // The call of its parent, with other regions open.
	bool adds_function; // None above it has its function, as far up as the set is the same.
};

// An edge leads to a function, or to the same with another set. These are added to the number of either.
enum { EDGE_TO_SET = 1 << 30, EDGE_UNCOUNTED = 1 << 29 };

struct context_edge {
	uint64_t key;	// For edge_key.
	uint32_t to;	// 0 for a place that is free.
	uint32_t calls; // Its user begins a new tree before this can overflow.
};

struct call_tree {
	struct context *contexts;   // array
	uint64_t *instructions;	    // array, by context: its own
	struct context_edge *edges; // An open hash table.
	uint32_t *sites;	    // By the same places: the path that took each first.
	size_t edge_count, edge_mask;
	uint32_t *const *const *sets; // Borrowed: leads to an array, by set, of arrays of regions.
};

void call_tree_init(struct call_tree *tree, uint32_t *const *const *sets);
void call_tree_release(struct call_tree *tree);
// It is made if it is new.
struct context_edge *call_tree_find_edge(struct call_tree *tree, uint32_t from, uint32_t to_what, uint32_t site);

static inline uint64_t edge_key(uint32_t from, uint32_t to_what)
{
	return (uint64_t)from << 32 | to_what;
}

static inline size_t edge_place(uint64_t key)
{
	return key * UINT64_C(0x9e3779b97f4a7c15) >> 36;
}

// Returns the context that it leads to.
HOT_PATH uint32_t call_tree_follow(struct call_tree *tree, uint32_t from, uint32_t to_what, uint32_t site)
{
	struct context_edge *edge = &tree->edges[edge_place(edge_key(from, to_what)) & tree->edge_mask];
	if (UNLIKELY(edge->key != edge_key(from, to_what) || !edge->to))
		edge = call_tree_find_edge(tree, from, to_what, site);
	edge->calls++;
	return edge->to;
}

// For a tree that has been begun anew.
struct tree_renewal {
	const struct call_tree *former;
	uint32_t *places; // By former context: the new one, or 0.
	uint32_t (*renumber_set)(void *context, uint32_t set);
	void *context;
};

// Makes a context of the former tree again, with no cost and no call, and returns it.
uint32_t call_tree_renew_context(struct call_tree *tree, const struct tree_renewal *renewal, uint32_t context);
