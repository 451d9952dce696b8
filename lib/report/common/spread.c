#include "report/common/spread.h"

#include "base/text.h"

enum { BUCKETS_PER_VALUE = 64, WIDEST_LINEAR_RATIO = 8, FEWEST_CALLS = 5, FEWEST_BINS = 3, LEVELS = 8 };

// The exact extreme where it lies in the bucket, so that the label agrees with the table. A median of runs may not.
static double exact_in(const struct bucket *bucket, double extreme)
{
	double lowest = (double)bucket->lowest;
	return extreme >= lowest && extreme <= lowest + lowest / BUCKETS_PER_VALUE ? extreme
										   : (double)bucket_middle(bucket);
}

static size_t bin_of(const struct spread *spread, double value)
{
	double fraction = spread->logarithmic
				  ? (log1p(value) - log1p(spread->low)) / (log1p(spread->high) - log1p(spread->low))
				  : (value - spread->low) / (spread->high - spread->low);
	return (size_t)fmin(fmax(fraction * (double)spread->bins, 0), (double)spread->bins - 1);
}

struct spread spread_of(const struct figure *figure, const struct figure *other, size_t most_bins)
{
	const struct figure *sides[] = { figure, other };
	struct spread spread = { .low = NAN, .high = NAN };
	for (size_t side = 0; side < 2; side++) {
		const struct bucket *buckets = sides[side] ? sides[side]->histogram.buckets : NULL;
		if (!arrlen(buckets))
			continue;
		spread.low = fmin(spread.low, exact_in(buckets, sides[side]->min));
		spread.high = fmax(spread.high, exact_in(&arrlast(buckets), sides[side]->max));
	}
	if (!(spread.low < spread.high))
		return spread;
	// Bins narrower than the buckets would draw a comb.
	double buckets = 1 + (spread.high - spread.low) / fmax(1, spread.high / BUCKETS_PER_VALUE);
	spread.bins = (size_t)fmin(buckets, (double)LESSER(most_bins, (size_t)SPREAD_MOST_BINS));
	spread.bins = spread.bins > 1 ? spread.bins : 0;
	spread.logarithmic = spread.high > WIDEST_LINEAR_RATIO * spread.low && spread.high > SPREAD_MOST_BINS;
	for (size_t side = 0; spread.bins && side < 2 && sides[side]; side++)
		FOR_EACH(bucket, sides[side]->histogram.buckets)
			spread.counts[side][bin_of(&spread, (double)bucket_middle(bucket))] += (double)bucket->count;
	return spread;
}

char *spread_bars(const struct spread *spread, size_t width, struct style style)
{
	static const char *const levels[2][LEVELS + 1] = {
		{ " ", "_", ".", ":", "-", "=", "+", "*", "#" },
		{ " ", "\u2581", "\u2582", "\u2583", "\u2584", "\u2585", "\u2586", "\u2587", "\u2588" },
	};
	double calls = 0, tallest = 0;
	for (size_t i = 0; i < spread->bins; i++) {
		calls += spread->counts[0][i];
		tallest = fmax(tallest, spread->counts[0][i]);
	}
	char *bars = NULL;
	for (size_t i = 0; calls >= FEWEST_CALLS && spread->bins >= FEWEST_BINS && i < width; i++) {
		// Rounded up, so that one slow call among a million still shows.
		double level = ceil(spread->counts[0][i * spread->bins / width] / tallest * LEVELS);
		text_append(&bars, "%s", levels[style.unicode][(size_t)level]);
	}
	return bars;
}
