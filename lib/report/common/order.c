#include "report/common/order.h"

enum { BY_NAME = -1, BY_CALLS = -2, BY_SELF = -3 };

struct ordering {
	ptrdiff_t key; // One of the above, or an event.
	int direction;
};

static double value_of(const struct region_result *region, ptrdiff_t key)
{
	double value = key == BY_CALLS	? region->calls
		       : key == BY_SELF ? region->figures->self
					: region->figures[key].total;
	return isnan(value) ? -1 : value;
}

static int compare_regions(const void *left, const void *right, void *context)
{
	const struct ordering *ordering = context;
	const struct region_result *a = *(const struct region_result *const *)left,
				   *b = *(const struct region_result *const *)right;
	int order = ordering->key == BY_NAME ? strcmp(a->name, b->name)
					     : ORDER(value_of(b, ordering->key), value_of(a, ordering->key));
	return order ? order * ordering->direction : a->status != b->status ? ORDER(a->status, b->status) : ORDER(a, b);
}

static const struct region_result **ordered(const struct region_result *array, struct ordering *ordering)
{
	const struct region_result **regions = NULL;
	FOR_EACH(region, array)
		arrput(regions, region);
	if (regions && ordering)
		qsort_r(regions, arrlenu(regions), sizeof(void *), compare_regions, ordering);
	return regions;
}

size_t leading_event(const struct profile *profile)
{
	ptrdiff_t event = profile_find_event(profile, code_event_names[CODE_INSTRUCTIONS]);
	return event >= 0 && event_is_translated(&profile->events[event]) ? (size_t)event : 0;
}

const struct region_result **regions_in_order(const struct report *report)
{
	return ordered(report->profile->regions,
		       report->keeps_order ? NULL : &(struct ordering){ (ptrdiff_t)leading_event(report->profile), 1 });
}

// With their groups.
static void sort_in_place(struct region_result **regions, struct ordering *ordering)
{
	SCOPED(array_free) struct region_result *former = TAKE(*regions);
	SCOPED(array_free) const struct region_result **order = ordered(former, ordering);
	FOR_EACH(region, order) {
		arrput(*regions, **region);
		sort_in_place(&arrlast(*regions).groups, ordering);
	}
}

struct error *report_sort(struct profile *profile, const char *key, bool reverse)
{
	static const struct {
		const char *name;
		ptrdiff_t key;
	} columns[] = { { "name", BY_NAME }, { "region", BY_NAME }, { "calls", BY_CALLS },
			{ "self", BY_SELF }, { "total", 0 },	    { "time-elapsed", 0 } };
	struct ordering ordering = { profile_find_event(profile, key), reverse ? -1 : 1 };
	bool known = ordering.key >= 0;
	for (size_t i = 0; i < COUNT_OF(columns) && !known; i++) {
		known = !strcasecmp(key, columns[i].name);
		ordering.key = columns[i].key;
	}
	if (!known)
		return error_hint(error_new("cannot sort by '%s'", key),
				  "give name, calls, time, self, or an event that is counted");
	sort_in_place(&profile->regions, &ordering);
	return NULL;
}
