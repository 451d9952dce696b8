// The counted code of one region, or a part of it, as a listing, a graph or callgrind's format.
#pragma once

#include "profile/flow.h"
#include "report/annotation/selection.h"
#include "report/report.h"

// A block, and where it belongs.
struct block_location {
	uint64_t address;
	const struct code_function *function;
	const struct code_block *block;
};

// The calls between a function and one other.
struct call_edge {
	const struct code_function *other;
	const struct code_caller *counts;
};

// It borrows from the profile and the request.
struct annotation {
	const struct profile *profile;
	const struct region_result *region;
	struct annotation_request request;
	double instructions, total; // Of the whole region. The total is in the request's event, and shares are of it.
	double simulated[SIM_EVENT_COUNT]; // Of the whole region too.
	struct call_edge **calls;	   // By function: an array, the costliest first
	struct excerpt *excerpts;	   // array, the costliest first
	struct block_location *hottest;	   // array, the costliest first
	struct block_location *places;	   // array, by address: every block of the region
	struct disassembler *disassembler;
	char **warnings; // array
};

MUST_CHECK struct error *annotation_create(const struct profile *profile, struct annotation_request request,
					   struct annotation **out);
void annotation_destroy(struct annotation *annotation); // Accepts NULL.
DEFINE_SCOPED(annotation_destroy, struct annotation *)

// How many of the excerpts a format for people shows.
size_t excerpts_shown(const struct annotation *annotation, struct style style);
bool block_is_hot(const struct annotation *annotation, const struct code_block *block);
// Where a direct jump, branch or call leads, or NULL if that never ran.
const struct block_location *target_of(const struct annotation *annotation, const struct code_function *function,
				       const struct code_block *block);
static inline const struct call_edge *calls_made_by(const struct annotation *annotation,
						    const struct code_function *function)
{
	return annotation->calls[function - annotation->region->functions];
}
// The caller frees these.
char *place_name(const struct block_location *place); // "parse" or "parse+0x1c"
char *loop_words(const struct annotation *annotation, const struct flow_loop *loop);
char *annotation_title(const struct annotation *annotation);
