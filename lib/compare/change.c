// How much one figure has changed.
#include "compare/change.h"

#include "profile/median.h"

double *run_values_of(const struct region_result *region, size_t event, enum basis basis)
{
	const struct figure *figure = &region->figures[event];
	const double *runs = basis == BASIS_CALLS ? region->call_runs : figure->runs;
	double *samples = NULL;
	for (size_t i = 0; i < GREATER(arrlenu(runs), (size_t)1); i++) {
		double calls = i < arrlenu(region->call_runs) && arrlen(runs) ? region->call_runs[i] : region->calls;
		double value = basis == BASIS_CALLS ? calls : arrlen(runs) ? runs[i] : figure->total;
		value = basis == BASIS_PER_CALL ? value / calls : value;
		if (isfinite(value))
			arrput(samples, value);
	}
	return samples;
}

bool figure_is_work(const struct profile *profile, const struct region_result *region, size_t event)
{
	return event_name_is_work(profile->events[event].canonical) && !(region->figures[event].marks & MARK_SCALED);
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

struct change change_between(struct rank_tables *tables, const double *before, const double *after, bool is_work,
			     size_t family)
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
		const double from[] = { shift.estimate, shift.low, shift.high };
		double *to[] = { &change.estimate, &change.low, &change.high }, exact = change.estimate;
		for (size_t i = 0; i < COUNT_OF(from) && !isnan(shift.low); i++)
			*to[i] = constant   ? exact
				 : positive ? expm1(from[i])
					    : relative(change.before, change.before + from[i]);
		change.p = shift.p;
	}
	if (is_work && isnan(change.low)) {
		change.low = relative(arrlast(old), *new);
		change.high = relative(*old, arrlast(new));
		change.p = NAN;
		change.at_face_value = true;
	}
	return change;
}
