// Where the replay of one thread's trace stands.
#pragma once

#include "count/block_counts.h"

struct replay_state {
	const struct record *cursor, *end; // In the trace.
	uint64_t work[WORK_COUNT];	   // Since its user last cleared this.
	bool is_damaged;		   // The trace cannot be true. Its user clears this.
	struct transfer_record pending;
	struct call_stacks calls;
	struct block_counts *run;
	struct simulator *simulator; // NULL without a simulation.
};

HOT_PATH void replay_add_work(struct replay_state *replay, uint64_t work)
{
	replay->work[WORK_INSTRUCTIONS] += (uint32_t)work;
	replay->work[WORK_BRANCHES] += work >> 32;
}
