// Windows: runs of instructions around a site that a jump may replace, because control can only enter at the first.
#pragma once

#include "region/code_map.h"
#include "region/site.h"

enum { MAX_WINDOW_INSNS = 8 };

struct window {
	struct span span;    // May end in padding, which is not among the instructions.
	uint64_t trampoline; // If it is too short for a long jump: nearby padding that takes one. Otherwise 0.
	size_t count;
	struct insn insns[MAX_WINDOW_INSNS];
};

// Tells which bytes are not to be replaced.
struct obstacles {
	bool (*is_taken)(void *context, struct span span);
	void *context;
};
// NULL, or why there is none.
const char *window_find(const struct code_map *map, uint64_t address, struct obstacles obstacles, struct window *out);

// A window that starts at `start` and holds the instruction at `address`. False if there is none.
bool window_join(const struct code_map *map, uint64_t start, uint64_t address, struct window *out);

// For a sorted array of sites, an array of why each would have to trap, with NULL where a jump fits.
const char **window_survey(struct binary *bin, const struct site *const *sites);
