// The translations of processes that have ended, for later ones that run the same program at the same address. A cache
// serves one process at a time, so that each may change it as its own mappings and probes demand.
#pragma once

#include "count/state.h"

// Maps a cache into the thread's process, and fills in the translator's `code` and `cache`. False if that fails.
bool spare_caches_take(struct thread *thread);
// For a process that runs no more code. The cache is freed if it is not kept.
void spare_caches_give(struct address_space *space);
void spare_caches_release(struct count_engine *engine);
