#include "compare/traps.h"

#include "base/text.h"

// Fewer stops a call than this are lost in the noise.
#define FEWEST_STOPS 0.001
// Where both sides trap, one has to do so this many times as often.
#define LEAST_RATIO 10
// In nanoseconds, what a stop may leave in a time. Stops that add up to under a hundredth of it are ignored.
#define WORST_STOP_ERROR 20000

static bool has_engine(const struct profile *profile, const char *name)
{
	return profile->engine && text_equal(profile->engine, name);
}

// NaN if nothing is known.
static double stops_per_call(const struct profile *profile, const struct region_result *region)
{
	if (!(region->calls > 0) || text_equal(region->name, WHOLE_RUN_NAME))
		return NAN;
	if (!isnan(region->trapped_crossings))
		return region->trapped_crossings / region->calls;
	// A profile without the count does not say whose sites trapped, so they may be any region's.
	if (has_engine(profile, "trap") || arrlen(profile->trapping_sites))
		return 1;
	return has_engine(profile, "patch") ? 0 : NAN;
}

static bool far_exceeds(double stops, const struct region_result *region, double other)
{
	bool is_negligible =
		arrlen(region->figures) && stops * region->calls * WORST_STOP_ERROR < region->figures->total / 100;
	return stops >= FEWEST_STOPS && stops >= LEAST_RATIO * other && !is_negligible;
}

enum trapped_side trapped_side_of(const struct profile *before, const struct profile *after,
				  const struct region_pair *pair)
{
	// Where every crossing traps on both sides, more stops mean that the program made more calls.
	if (has_engine(before, "trap") && has_engine(after, "trap"))
		return TRAPPED_ALIKE;
	// Translation has distorted the same figures, and no other engine would mend that.
	if (has_engine(before, "count") && has_engine(after, "count"))
		return TRAPPED_ALIKE;
	double old = stops_per_call(before, pair->before), new = stops_per_call(after, pair->after);
	return far_exceeds(old, pair->before, new)  ? TRAPPED_OLD
	       : far_exceeds(new, pair->after, old) ? TRAPPED_NEW
						    : TRAPPED_ALIKE;
}

const char *trapped_side_describe(enum trapped_side side)
{
	return side == TRAPPED_OLD ? "probes trapped on the old side far more than on the new, which distorts all but "
				     "counts of work; measure both with --engine=trap, or gate on a count of work"
				   : "probes trapped on the new side far more than on the old, which distorts all but "
				     "counts of work; measure both with --engine=trap, or gate on a count of work";
}
