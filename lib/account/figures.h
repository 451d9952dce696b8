// From a region's statistics to its figures in the profile. Private to lib/account.
#pragma once

#include "account/statistics.h"
#include "profile/profile.h"

void statistics_result(const struct statistics *statistics, uint32_t index, struct region_result *result);

static inline unsigned marks_of(unsigned doubts, bool is_time)
{
	return (is_time ? doubts & ~(unsigned)DOUBT_SUSPENDED : doubts) ? MARK_APPROXIMATE : 0;
}
