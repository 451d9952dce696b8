// The values of a run: which each region has, and what they are as text.
#pragma once

#include "region/regions.h"
#include "region/value_code.h"
#include "region/value_options.h"

// After the specs, and before the first plan. `wanted` is borrowed. From then on, each action that opens a region gets
// code for the values that the region has, and for SLOT_CALL_SITE if slow calls are kept.
MUST_CHECK struct error *values_want(struct region_set *set, const struct value_options *wanted);
// Fails if no region has a value that is wanted. Unless `is_final`, regions that have not been found yet may have it.
MUST_CHECK struct error *values_check(struct region_set *set, bool is_final);

// The most that any region may need, which the options alone decide. Both are 0 if nothing is wanted.
size_t values_slot_count(const struct region_set *set);
size_t values_string_count(const struct region_set *set);
// The VALUE as it was typed, or a parameter's name. NULL if the region has none in that slot.
const char *values_name(const struct region_set *set, uint32_t region, size_t slot);
// Whether an option has asked for it, and it is not merely one of the parameters that slow calls show by default.
bool values_is_asked(const struct region_set *set, uint32_t region, size_t slot);
// For any format but the two of callers. The program may have written anything into `value`. The caller frees it.
char *value_text(const struct region_set *set, struct value value, const struct value_string *string);
