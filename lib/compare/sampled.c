// Shares would make every other function seem faster when one gets slower. So what is compared is the time that the
// samples stand for.
#include "compare/sampled.h"

#include "base/text.h"

// A function needs so many samples on the two sides together to tell anything.
enum { FEWEST_SAMPLES = 5 };

struct sample_counts {
	char *key;
	struct tally {
		const char *name;
		double self[2], total[2]; // Old and new.
	} value;
};

static void add_side(struct sample_counts **counts, const struct samples *samples, int side)
{
	FOR_EACH(function, samples->functions) {
		SCOPED(free) char *stem = function->is_no_spec ? text_copy(function->name) : name_stem(function->name);
		struct tally tally = shgeti(*counts, stem) < 0 ? (struct tally){ 0 } : shget(*counts, stem);
		tally.name = function->name;
		tally.self[side] += function->self;
		tally.total[side] = fmin(tally.total[side] + function->total, samples->count);
		shput(*counts, stem, tally);
	}
}

// How many standard deviations the intervals of so many rows need, to hold together.
static double deviations_for(size_t family)
{
	double low = 0, high = 10, tail = (1 - FAMILY_CONFIDENCE) / (double)GREATER(family, (size_t)1);
	while (high - low > 1e-6) {
		double middle = (low + high) / 2;
		*(erfc(middle / M_SQRT2) > tail ? &low : &high) = middle;
	}
	return high;
}

// Given their sum, the new side's part of two Poisson counts is binomial. Wilson's interval for that part gives the
// interval of their ratio.
static struct change_row row_of(const char *title, const double counts[2], const double periods[2], double z)
{
	double sum = counts[0] + counts[1], scale = periods[1] / periods[0];
	double middle = (counts[1] + z * z / 2) / (sum + z * z);
	double reach = z * sqrt(counts[0] * counts[1] / sum + z * z / 4) / (sum + z * z);
	double least = counts[1] > 0 ? middle - reach : 0, most = counts[0] > 0 ? middle + reach : 1;
	struct change change = { .before = counts[0] * periods[0],
				 .after = counts[1] * periods[1],
				 .estimate = scale * counts[1] / counts[0] - 1,
				 .low = scale * least / (1 - least) - 1,
				 .high = scale * most / (1 - most) - 1,
				 .p = NAN };
	enum verdict verdict = change.low > 0						  ? VERDICT_WORSE
			       : change.high < 0					  ? VERDICT_BETTER
			       : change.low >= -SAME_WITHIN && change.high <= SAME_WITHIN ? VERDICT_SAME
											  : VERDICT_INCONCLUSIVE;
	return (struct change_row){ .event = title,
				    .unit = "ns",
				    .basis = BASIS_TOTAL,
				    .change = change,
				    .verdict = verdict,
				    .runs_needed = NAN };
}

static double difference_of(const struct region_pair *pair)
{
	return fabs(pair->rows->change.after - pair->rows->change.before);
}

// Clear changes first. Among those, a function's own time says more than that of its callees.
static int compare_functions(const void *left, const void *right)
{
	const struct region_pair *a = left, *b = right;
	bool a_clear = a->rows->verdict <= VERDICT_BETTER, b_clear = b->rows->verdict <= VERDICT_BETTER;
	bool a_own = text_equal(a->rows->event, SAMPLED_SELF), b_own = text_equal(b->rows->event, SAMPLED_SELF);
	if (a_own != b_own || a_clear != b_clear)
		return a_own != b_own ? ORDER(b_own, a_own) : ORDER(b_clear, a_clear);
	return difference_of(a) != difference_of(b) ? ORDER(difference_of(b), difference_of(a))
						    : strcmp(a->name, b->name);
}

static bool has_self_row(const struct tally *tally)
{
	return tally->self[0] + tally->self[1] >= FEWEST_SAMPLES;
}

static bool has_total_row(const struct tally *tally)
{
	double total = tally->total[0] + tally->total[1];
	return total >= FEWEST_SAMPLES && total > tally->self[0] + tally->self[1];
}

static bool were_taken_alike(const struct samples *old, const struct samples *new)
{
	SCOPED(free) char *old_regions = strings_join(old->regions, "\n");
	SCOPED(free) char *new_regions = strings_join(new->regions, "\n");
	return old->in_kernel == new->in_kernel &&fmax(old->over, 0) == fmax(new->over, 0) &&
	       text_equal(old_regions, new_regions) && !(old->lost > 0) && !(new->lost > 0) &&
	       (!old->method || !new->method || text_equal(old->method, new->method));
}

struct region_pair *compare_samples(const struct samples *old, const struct samples *new, char ***warnings)
{
	struct region_pair *pairs = NULL;
	if (!old != !new)
		arrput(*warnings,
		       text_format("samples are not compared: only the %s side has them", new ? "new" : "old"));
	if (!old || !new || !(old->frequency > 0 && new->frequency > 0))
		return NULL;
	if (!were_taken_alike(old, new))
		arrput(*warnings, text_copy("the sides differ in --sampler, --kernel, --over or -r, or lost "
					    "samples, so their times need not be alike"));
	struct sample_counts *counts = NULL;
	size_t family = 0;
	sh_new_strdup(counts);
	add_side(&counts, old, 0);
	add_side(&counts, new, 1);
	for (ptrdiff_t i = 0; i < shlen(counts); i++)
		family += (size_t)has_self_row(&counts[i].value) + (size_t)has_total_row(&counts[i].value);
	const double periods[2] = { 1e9 / old->frequency, 1e9 / new->frequency }, z = deviations_for(family);
	for (ptrdiff_t i = 0; i < shlen(counts); i++) {
		const struct tally *tally = &counts[i].value;
		struct region_pair pair = { .name = tally->name };
		if (has_self_row(tally))
			arrput(pair.rows, row_of(SAMPLED_SELF, tally->self, periods, z));
		if (has_total_row(tally))
			arrput(pair.rows, row_of(SAMPLED_TOTAL, tally->total, periods, z));
		if (pair.rows)
			arrput(pairs, pair);
	}
	shfree(counts);
	SORT(pairs, compare_functions);
	if (!pairs)
		arrput(*warnings, text_copy("no function has enough samples to compare; sample a longer run"));
	return pairs;
}
