// What a thread has open, in a few numbers that follow each change.
#pragma once

#include "account/state.h"

// It fits two registers, as it is asked for at every crossing.
struct open_regions {
	const uint32_t *regions; // array, borrowed: without those whose calls are being skipped
	uint64_t set : 63;	 // A hash of them.
	bool is_empty : 1;	 // Not even a call that is being skipped is open.
};

struct summary {
	uint32_t *regions;    // array
	int64_t *activations; // array: how many each has
	int64_t skipped;
	uint64_t set;
};

// `change` is as for host_observe.
void summary_change(struct summary *summary, const struct activation *activation, int change);
struct open_regions summary_open_regions(const struct summary *summary);
void summary_release(struct summary *summary);
