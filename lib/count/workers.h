// Lends workers to the threads whose simulation is slower than they are.
#pragma once

#include "count/state.h"

// For a thread that has filled all its buffers. It gets one if a CPU is to spare, until its replay is next settled.
void workers_lend(struct thread *thread);
// For one that has trapped for a translation. If its replay has caught up, the CPU is better spent on polling.
void workers_reclaim(struct thread *thread);
size_t workers_in_use(const struct count_engine *engine);
void workers_forget(struct thread *thread);
void workers_release(struct count_engine *engine);
