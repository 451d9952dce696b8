// The functions of two sampled profiles, side by side.
#pragma once

#include "compare/change_row.h"
#include "compare/pairing.h"

// The events of their rows.
#define SAMPLED_SELF "self time"
#define SAMPLED_TOTAL "time with callees"

// A ranked array of pairs that have only names and rows. Either side may be NULL. Adds to the array *warnings.
struct region_pair *compare_samples(const struct samples *old, const struct samples *new, char ***warnings);
