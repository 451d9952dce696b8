// Brings a stopped thread's call stacks up to date with what its trace does not show.
#pragma once

#include "count/state.h"

// For a piece that it is about to run: the regions that are open, and its first frame if it has none.
void stopped_calls_follow_regions(struct thread *thread, const struct code_piece *piece);
// For a path that it is about to run: a signal handler that has begun or ended. It may translate, which moves
// fragments.
void stopped_calls_follow_handler(struct thread *thread, uint32_t arrival);
