// Which region, functions and instructions an annotation covers.
#pragma once

#include "profile/profile.h"

struct annotation_request {
	const char *region;    // NULL for the only one, or else for the one that ran the most of what is asked for.
	const char *function;  // NAME or a glob, and perhaps @FILE. NULL for all.
	uint64_t start, stop;  // The stop is excluded. 0 for no limit.
	enum code_event event; // What ranks functions and blocks, and what shares are of.
};

// A function, with how much of it lies between the addresses.
struct excerpt {
	const struct code_function *function;
	double instructions, cost; // The cost is in the request's event.
};

// The instructions of a block that were asked for.
struct block_slice {
	uint64_t address;
	const struct code_instruction *first, *end;
};
struct block_slice block_slice_of(struct annotation_request request, const struct code_block *block);

static inline double block_slice_instructions(struct annotation_request request, const struct code_block *block)
{
	struct block_slice slice = block_slice_of(request, block);
	return block->count * (double)(slice.end - slice.first);
}

double block_slice_cost(struct annotation_request request, const struct code_block *block); // In its event.

// It borrows from the profile and the request.
struct selection {
	const struct profile *profile;
	struct annotation_request request;
	const struct region_result *region;
	struct excerpt *excerpts; // array, the costliest first
	char **warnings;	  // array
};
// Takes the first two members and sets the others. The caller frees the arrays, even after an error.
MUST_CHECK struct error *selection_make(struct selection *selection);
