// A figure's histogram, regrouped into the few bins that can be drawn.
#pragma once

#include "report/report.h"

enum { SPREAD_MOST_BINS = 40 };

struct spread {
	double low, high;
	bool logarithmic; // The bins are even in log(1 + value).
	size_t bins;	  // 0 where there is nothing to draw: one call, or all alike.
	double counts[2][SPREAD_MOST_BINS];
};

// `other` may be NULL. Its counts come second, on the same scale.
struct spread spread_of(const struct figure *figure, const struct figure *other, size_t most_bins);
// `width` characters, which is no fewer than the bins. NULL if so few calls or bins have no shape. The caller frees it.
char *spread_bars(const struct spread *spread, size_t width, struct style style);
