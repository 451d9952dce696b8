// From the account of a run to its profile.
#pragma once

#include "count/block_counts.h"
#include "measure/measurer.h"
#include "probe/prober.h"

struct findings {
	const struct account *account;
	const struct prober *prober;
	struct block_counts *block_counts;
};
// Fills in the regions, and what describes the run.
void results_collect(struct measurer *measurer, struct findings findings, struct profile *profile);
