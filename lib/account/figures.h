// From a region's statistics to its figures in the profile. Private to lib/account.
#pragma once

#include "account/statistics.h"
#include "profile/profile.h"

// The slowest calls move to the result.
void statistics_result(struct statistics *statistics, uint32_t index, struct region_result *result);

// For struct apportioner.
void statistics_apportion(const void *statistics, uint32_t index, size_t event, uint64_t time, uint64_t calls,
			  double *total);
