// The two loops through which all of a trace passes. The kinds of records come in no order that the CPU could predict,
// so the first counts a batch of them without a branch on that, and notes the transfers for the second.
#pragma once

#include "count/call_stacks.h"
#include "count/sparse_counts.h"

enum { BATCH_RECORDS = 512 };

struct batch {
	const struct record *records;
	size_t most;
	uint64_t tally;
	uint32_t transfers[BATCH_RECORDS + 1]; // The low half of the tally at each.
};

// These stop before a record that is not a path, a call, a return or a jump, and the second also before one that has
// no chunk. `counts` has room for all of the array `digests`.
void batch_count_dense(struct batch *batch, const struct path_digest *digests, uint64_t *counts);
void batch_count_sparse(struct batch *batch, const struct path_digest *digests, const struct sparse_counts *counts);
// If the trace ends with a transfer, which is yet to be followed, that is put in `pending`.
void batch_follow(const struct batch *batch, struct call_stacks *calls, struct transfer_record *pending);

static inline size_t batch_length(const struct batch *batch)
{
	return batch->tally % (1 << TALLY_INSTRUCTIONS);
}
