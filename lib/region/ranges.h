// Specs that give lines or addresses.
#pragma once

#include "region/regions.h"

// Each sets request->found or request->problem, or leaves a spec that has nothing to do with this file.
void resolve_lines(struct region_set *set, struct site_plan *plan, struct request *request);
void resolve_addresses(struct region_set *set, struct site_plan *plan, struct request *request);
