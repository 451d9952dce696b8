// Sums of counted code, for merged profiles.
#pragma once

#include "profile/profile.h"

// Adds copies of the functions and the calling contexts of `from`.
void code_merge(struct region_result *into, const struct region_result *from);
