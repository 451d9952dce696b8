// A thread's readings of the CPU's counters, from the pages of their events or from perforate.
#pragma once

#include "patch/runtime/block.h"

// A crossing's first reading, and its last. Only a fixed number of instructions may lie between the last of one and the
// first of the next.
void core_read_first(struct runtime_block *block);
void core_read_last(struct runtime_block *block);
// For a thread's first crossing.
void core_start(struct runtime_block *block);
// Adds what lies between those two readings to the thread's channels.
void core_take_interval(struct runtime_block *block, const struct runtime_site *site);
// Before a last reading: leaves out what has passed since the latest. `has_times`: the groups' are fresh enough.
void core_skip(struct runtime_block *block, bool has_times);
void core_add_work(struct runtime_block *block, int instructions, int branches);
// For reading on demand: what the latest reading has taken, in fine time.
void core_charge(const struct runtime_block *block, uint64_t fine);
