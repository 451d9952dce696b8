// What --count found in a region, as the page's script reads it.
#pragma once

#include "report/report.h"

#include <jansson.h>

// Adds the region's functions to `object`. With `in_full` it adds smaller ones too, their stacks and their listing.
void page_add_code(json_t *object, const struct report *report, const struct region_result *region, bool in_full);
