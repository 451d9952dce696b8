// The events and formulas of top-down analysis, for each kind of CPU.
#pragma once

#include "base/containers.h"

// A level-1 node is followed by its children.
enum topdown_node {
	NODE_FRONTEND,
	NODE_FETCH_LATENCY,
	NODE_FETCH_BANDWIDTH,
	NODE_BAD_SPECULATION,
	NODE_MISPREDICTS,
	NODE_CLEARS,
	NODE_BACKEND,
	NODE_MEMORY,
	NODE_RESOURCE,
	NODE_CORE,
	NODE_RETIRING,
	NODE_HEAVY,
	NODE_LIGHT,
	NODE_SMT,
	NODE_COUNT,
};

// A symbol of the formulas: either an event, or a formula over other symbols.
struct term {
	const char *symbol;
	const char *text; // The maker's name for the event, or the formula.
	uint64_t config;  // 0 for a formula.
	unsigned bundle;  // Events with the same number are best counted together.
};

enum { MAX_MODEL_PARTS = 5 };

struct topdown_model {
	const char *name;			   // "family/variant", as saved in profiles.
	const struct term *parts[MAX_MODEL_PARTS]; // Each ends with a NULL symbol. The first to define a symbol counts.
	const double *thresholds;		   // By node: the share above which the maker flags it. Or NULL.
};
extern const struct topdown_model topdown_models[]; // Ends with a NULL name.
// The symbols of the events that no code with mispredicted branches and cache misses can leave at 0. Ends with NULL.
extern const char *const certain_symbols[];
