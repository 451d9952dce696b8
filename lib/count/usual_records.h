// The loop through which nearly all of a trace passes. It counts paths, and follows the calls, returns and jumps that
// go as most do.
#pragma once

#include "count/replay.h"

// Each returns the first record that it has not taken: one at `end`, one of another kind, or one after a transfer that
// it has left pending. None may be pending at first. The second also stops at a path whose count has no memory yet.
const struct record *usual_records_replay(struct replay_state *replay, const struct record *record,
					  const struct record *end);
const struct record *usual_records_replay_sparse(struct replay_state *replay, const struct record *record,
						 const struct record *end);
