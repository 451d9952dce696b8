// Adds the sites of one region to the plan of one file.
#pragma once

#include "region/body.h"
#include "region/opening.h"
#include "region/regions.h"

struct site_builder {
	struct region_set *set;
	struct site_plan *plan;
	uint32_t region;
	struct opening opening; // What is known of the next action that opens the region.
};

enum scope_kind { SCOPE_BODY, SCOPE_COPY, SCOPE_RANGE };
// The same number for the same arguments.
uint32_t builder_scope(struct site_builder builder, enum scope_kind kind, uint64_t first, uint64_t second);
// Where the probe for an instruction goes.
uint64_t site_address(const struct binary *bin, uint64_t address);
// Fills in the action's region. A repeated action is ignored.
struct site *builder_add(struct site_builder builder, uint64_t wanted, struct frame_rule frame, struct action action);
void builder_note_location(struct site_builder builder, uint64_t address);
// Adds an ACTION_RETURN to each marked return, or says that the return address must be watched in their place.
bool sites_for_returns(struct site_builder builder, const struct body *body, const bool *marked);
