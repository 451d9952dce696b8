// Specs that name functions.
#pragma once

#include "region/site_builder.h"

// Sets request->found, or leaves a spec that has nothing to do with this file.
void resolve_function(struct region_set *set, struct site_plan *plan, struct request *request);
// Returns the site of the entry.
struct site *sites_for_function(struct site_builder builder, uint64_t entry, bool is_part);

// Adds the sites of the body that a resolver in `plan` chose, to the plan of the file that holds the body.
void region_set_choose_body(struct region_set *set, const struct site_plan *plan, uint64_t resolver,
			    struct site_plan *home, uint64_t body);
// Records that the ifunc at `resolver` chose the body of `site` too.
void region_set_note_alias(struct region_set *set, struct site_plan *plan, const struct site *site, uint64_t resolver);
