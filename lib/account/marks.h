// What is in doubt about a region's figures or a call's. Private to lib/account.
#pragma once

#include "account/state.h"
#include "profile/profile.h"

static inline unsigned marks_of(unsigned doubts, bool is_time)
{
	return (is_time ? doubts & ~(unsigned)DOUBT_SUSPENDED : doubts) ? MARK_APPROXIMATE : 0;
}

// `off` may be NaN. The others are as their channels have them.
static inline struct off_cpu divide_off_cpu(double off, uint64_t preempted, uint64_t undivided)
{
	if (isnan(off))
		return (struct off_cpu){ NAN, NAN, false };
	off = fmax(off, 0);
	double waited = fmin((double)preempted, off);
	return (struct off_cpu){ off - waited, waited, off > 0 && (double)undivided > off / 20 };
}
