// Gives the actions that open a region the code for its values.
#pragma once

#include "region/opening.h"
#include "region/regions.h"

// Appends the code to the site's, and returns what the action's `values` is to be.
uint32_t value_site_add(struct region_set *set, uint32_t region, const struct opening *opening, struct site *site);

// Whether the REGION of REGION:VALUE stands for this one. NULL stands for all.
bool value_is_for_region(const char *name, const struct region_set *set, const struct region *region);
bool value_is_for_spec(const char *name, const struct spec *spec);
