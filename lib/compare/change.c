// How much one figure has changed.
#include "compare/change.h"

#include "base/text.h"
#include "profile/median.h"

// A number of a region, over all its runs and in each.
struct by_run {
	double overall;
	const double *runs; // array
};

static struct by_run dividend_of(const struct region_result *region, size_t event, enum basis basis)
{
	const struct figure *figure = &region->figures[event];
	switch (basis) {
	case BASIS_CALLS:
		return (struct by_run){ region->calls, region->call_runs };
	case BASIS_P50:
		return (struct by_run){ figure->p50, figure->p50_runs };
	case BASIS_P99:
		return (struct by_run){ figure->p99, figure->p99_runs };
	case BASIS_MAX:
		return (struct by_run){ figure->max, figure->max_runs };
	default:
		return (struct by_run){ figure->total, figure->runs };
	}
}

static struct by_run divisor_of(const struct region_result *region, enum basis basis)
{
	if (basis == BASIS_PER_CALL)
		return (struct by_run){ region->calls, region->call_runs };
	return basis == BASIS_PER_UNIT ? (struct by_run){ region->units, region->unit_runs }
				       : (struct by_run){ 1, NULL };
}

double *run_values_of(const struct region_result *region, size_t event, enum basis basis)
{
	struct by_run above = dividend_of(region, event, basis), below = divisor_of(region, basis);
	double *samples = NULL;
	for (size_t i = 0; i < GREATER(arrlenu(above.runs), (size_t)1); i++) {
		double value = arrlen(above.runs) ? above.runs[i] : above.overall;
		value /= arrlen(above.runs) && i < arrlenu(below.runs) ? below.runs[i] : below.overall;
		if (isfinite(value))
			arrput(samples, value);
	}
	return samples;
}

static bool is_work(struct figure_place place)
{
	return event_name_is_work(place.profile->events[place.event].canonical) &&
	       !(place.region->figures[place.event].marks & MARK_SCALED);
}

static bool is_from_hardware(struct figure_place place)
{
	const struct profile_event *event = &place.profile->events[place.event];
	return (text_equal(event->canonical, "instructions") || text_equal(event->canonical, "branches")) &&
	       !event_is_translated(event);
}

// NaN if they were not counted.
static double faults_at(struct figure_place place, enum basis basis)
{
	ptrdiff_t event = profile_find_event(place.profile, "page-faults");
	return event < 0 ? NAN
			 : dividend_of(place.region, (size_t)event, basis).overall /
				   divisor_of(place.region, basis).overall;
}

struct repeatability repeatability_of(struct figure_place before, struct figure_place after, enum basis basis)
{
	struct repeatability result = { is_work(before) && is_work(after), 0 };
	double total = dividend_of(before.region, before.event, basis).overall;
	if (result.is_work && region_is_benchmark(after.region)) {
		result.tolerance = HARDWARE_TOLERANCE * total + ITERATION_TOLERANCE_FLOOR;
		return result;
	}
	if (!result.is_work || !(is_from_hardware(before) || is_from_hardware(after)) || !(total > 0))
		return result;
	result.tolerance =
		(HARDWARE_TOLERANCE * total + HARDWARE_TOLERANCE_FLOOR) / divisor_of(before.region, basis).overall;
	// The faults that both sides had add the same to both.
	result.tolerance += fmax(0, fabs(faults_at(after, basis) - faults_at(before, basis)));
	return result;
}

static double relative(double before, double after)
{
	return after == before ? 0 : (after - before) / before;
}

static double *logarithms(const double *values)
{
	double *logs = NULL;
	FOR_EACH(value, values)
		arrput(logs, log(*value));
	return logs;
}

void change_set_estimate(struct change *change, double estimate)
{
	change->estimate = estimate;
	change->low = change->low > estimate ? estimate : change->low;
	change->high = change->high < estimate ? estimate : change->high;
}

struct change change_between(struct rank_tables *tables, const double *before, const double *after,
			     struct repeatability repeatability, size_t family)
{
	SCOPED(array_free) double *old = sorted_known(before);
	SCOPED(array_free) double *new = sorted_known(after);
	struct change change = {
		.before = median_of_sorted(old), .after = median_of_sorted(new), .low = NAN, .high = NAN, .p = NAN
	};
	bool constant = *old == arrlast(old) && *new == arrlast(new), positive = *old > 0 && *new > 0;
	change.estimate = relative(change.before, change.after);
	if (arrlen(old) > 1 && arrlen(new) > 1) {
		// Noise grows with the size of a figure, so ratios are compared wherever they exist.
		SCOPED(array_free) double *old_logs = positive ? logarithms(old) : NULL;
		SCOPED(array_free) double *new_logs = positive ? logarithms(new) : NULL;
		struct shift shift =
			shift_between(tables, positive ? old_logs : old, positive ? new_logs : new, family);
		const double from[] = { shift.low, shift.high };
		double *to[] = { &change.low, &change.high }, exact = change.estimate;
		for (size_t i = 0; i < COUNT_OF(from) && !isnan(shift.low); i++)
			*to[i] = constant   ? exact
				 : positive ? expm1(from[i])
					    : relative(change.before, fmax(0, change.before + from[i]));
		change_set_estimate(&change, exact);
		change.p = shift.p;
	}
	if (repeatability.is_work && isnan(change.low)) {
		change.low = relative(arrlast(old), fmax(0, *new - repeatability.tolerance));
		change.high = relative(*old, arrlast(new) + repeatability.tolerance);
		change.tolerance = change.before > 0 ? repeatability.tolerance / change.before : 0;
		change.p = NAN;
		change.at_face_value = true;
	}
	return change;
}
