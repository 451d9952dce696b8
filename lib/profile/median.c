#include "profile/median.h"

#include "base/containers.h"

#include <math.h>

static int compare_doubles(const void *left, const void *right)
{
	return ORDER(*(const double *)left, *(const double *)right);
}

double *sorted_known(const double *array)
{
	double *sorted = NULL;
	bool in_order = true;
	FOR_EACH(value, array)
		if (!isnan(*value))
			arrput(sorted, *value);
	for (size_t i = 1; i < arrlenu(sorted); i++)
		in_order &= sorted[i - 1] <= sorted[i];
	if (!in_order)
		SORT(sorted, compare_doubles);
	return sorted;
}

double median_of_sorted(const double *sorted)
{
	size_t count = arrlenu(sorted);
	return count ? (sorted[(count - 1) / 2] + sorted[count / 2]) / 2 : NAN;
}

double median_of(const double *array)
{
	SCOPED(array_free) double *sorted = sorted_known(array);
	return median_of_sorted(sorted);
}
