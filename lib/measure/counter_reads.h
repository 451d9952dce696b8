// Tells in a profile how the CPU's counters were read, what that cost, and which figures it leaves in doubt.
#pragma once

#include "measure/measurer.h"
#include "probe/prober.h"

#define READ_COST_NOTICE "reading the hardware counters costs"

// For a profile that has all its regions. Returns a notice for the user, which the caller frees, or NULL.
char *counter_reads_describe(const struct measurer *measurer, const struct account *account,
			     const struct prober *prober, struct profile *profile);
