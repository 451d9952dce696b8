#include "profile/costs.h"

double sum_of_known(double a, double b)
{
	return isnan(a) ? b : isnan(b) ? a : a + b;
}

// `from` is NULL where the other profile lacks the event.
static void merge_figure(struct figure *into, bool into_ran, const struct figure *from, bool from_ran)
{
	if ((into_ran && isnan(into->total)) != (from_ran && (!from || isnan(from->total))) && into_ran && from_ran)
		into->marks |= MARK_PARTIAL;
	into->rank_min = from ? fmin(into->rank_min, from->rank_min) : into->rank_min;
	if (!from || (!from_ran && into_ran))
		return;
	if (from_ran && !into_ran)
		into->total = into->self = NAN;
	into->total = sum_of_known(into->total, from->total);
	into->self = sum_of_known(into->self, from->self);
	into->rank_max = fmax(into->rank_max, from->rank_max);
	into->min = fmin(into->min, from->min);
	into->max = fmax(into->max, from->max);
	into->counted = fmin(into->counted, from->counted);
	into->sampled = fmin(into->sampled, from->sampled);
	into->marks |= from->marks;
	if (!isnan(into->total))
		into->marks &= ~(unsigned)MARK_UNAVAILABLE;
	histogram_merge(&into->histogram, &from->histogram);
	into->p50 = from->p50;
	into->p99 = from->p99;
	if (into_ran)
		figure_set_percentiles(into);
}

void figure_pool(struct figure *into, const struct figure *from)
{
	into->marks |= from->marks;
	histogram_merge(&into->histogram, &from->histogram);
	if (into->marks & MARK_UNAVAILABLE && !isnan(into->total))
		into->marks = (into->marks & ~(unsigned)MARK_UNAVAILABLE) | MARK_PARTIAL;
}

// The division of a sum is known only if that of each part is.
static void add_off_cpu(struct region_result *into, const struct region_result *from)
{
	if (into->status != STATUS_MEASURED && from->status <= into->status) {
		into->off_cpu = from->off_cpu;
	} else if (from->status == STATUS_MEASURED) {
		into->off_cpu.blocked += from->off_cpu.blocked;
		into->off_cpu.preempted += from->off_cpu.preempted;
		into->off_cpu.is_estimate |= from->off_cpu.is_estimate;
	}
}

void costs_add(struct region_result *into, const struct region_result *from, const ptrdiff_t *sources)
{
	for (size_t i = 0; i < arrlenu(into->figures); i++) {
		ptrdiff_t source = sources ? sources[i] : (ptrdiff_t)i;
		merge_figure(&into->figures[i], into->status == STATUS_MEASURED,
			     source < 0 ? NULL : &from->figures[source], from->status == STATUS_MEASURED);
	}
	add_off_cpu(into, from);
	into->status = LESSER(into->status, from->status);
	into->calls = sum_of_known(into->calls, from->calls);
	into->outermost = sum_of_known(into->outermost, from->outermost);
	into->units = sum_of_known(into->units, from->units);
	into->calls_without_units = sum_of_known(into->calls_without_units, from->calls_without_units);
}
