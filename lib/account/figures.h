// From a region's statistics to its figures in the profile. Private to lib/account.
#pragma once

#include "account/statistics.h"
#include "profile/profile.h"

void statistics_result(const struct statistics *statistics, uint32_t index, struct region_result *result);

static inline unsigned marks_of(unsigned doubts, bool is_time)
{
	return (is_time ? doubts & ~(unsigned)DOUBT_SUSPENDED : doubts) ? MARK_APPROXIMATE : 0;
}

// For struct apportioner.
void statistics_apportion(const void *statistics, uint32_t index, size_t event, uint64_t time, uint64_t calls,
			  double *total);
