#include "profile/slowest.h"

void profile_name_slow_calls(struct profile *profile, const char *origin)
{
	FOR_EACH(region, profile->regions) {
		FOR_EACH(call, region->slowest) {
			SCOPED(free) char *within = call->origin;
			call->origin = within ? text_format("%s, %s", origin, within) : text_copy(origin);
		}
	}
}

static struct slow_call copy_call(const struct slow_call *call, size_t event_count, const ptrdiff_t *sources)
{
	struct slow_call copy = *call;
	copy.ending = text_copy(call->ending);
	copy.origin = text_copy(call->origin);
	copy.totals = NULL;
	copy.values = COPY_OF(call->values);
	copy.stack = COPY_OF(call->stack);
	copy.inside = COPY_OF(call->inside);
	for (size_t i = 0; i < event_count; i++)
		arrput(copy.totals, !sources ? call->totals[i] : sources[i] < 0 ? NAN : call->totals[sources[i]]);
	FOR_EACH(value, copy.values)
		*value = (struct shown_value){ text_copy(value->name), text_copy(value->text) };
	FOR_EACH(entry, copy.stack)
		*entry = (struct stack_entry){ text_copy(entry->function), text_copy(entry->location) };
	FOR_EACH(inner, copy.inside)
		inner->name = text_copy(inner->name);
	return copy;
}

static int compare_times(const void *left, const void *right)
{
	const struct slow_call *a = left, *b = right;
	int order = ORDER(fmax(*b->totals, -1), fmax(*a->totals, -1));
	return order ? order : ORDER(fmax(a->start, -1), fmax(b->start, -1));
}

void slowest_merge(struct region_result *into, const struct region_result *from, const ptrdiff_t *sources)
{
	// Past the end of the shorter list, a call that neither has kept could be slower.
	into->slowest_wanted = fmin(into->slowest_wanted, from->slowest_wanted);
	double kept = isnan(into->slowest_wanted) ? (double)GREATER(arrlen(into->slowest), arrlen(from->slowest))
						  : into->slowest_wanted;
	FOR_EACH(call, from->slowest)
		arrput(into->slowest, copy_call(call, arrlenu(into->figures), sources));
	SORT(into->slowest, compare_times);
	while ((double)arrlen(into->slowest) > kept) {
		struct slow_call fastest = arrpop(into->slowest);
		slow_call_release(&fastest);
	}
}
