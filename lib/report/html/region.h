// What the HTML page knows of one region. page/data.js describes its shape.
#pragma once

#include "report/report.h"

#include <jansson.h>

// The items of "regions" and, in a comparison, of "pairs". `pair` may be NULL.
json_t *page_region(const struct report *report, const struct region_result *region, const struct region_pair *pair);
json_t *page_pair(const struct report *report, const struct region_pair *pair);
