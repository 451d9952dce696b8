// Counts the instructions that run in the original code: those that cannot be translated, and the return that ends a
// region.
#pragma once

#include "count/state.h"

// Prepares a single step of the instruction at `pc`. NULL, or why the thread cannot be counted.
const char *in_place_step(struct thread *thread, uint64_t pc);
// After that step.
void in_place_count_step(struct thread *thread);
// Adds the return at which the thread stands to the regions that it has open. `insn` is NULL for a recorded crossing.
void in_place_count_return(struct thread *thread, const struct insn *insn);
