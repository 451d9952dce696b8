// A thread's crossing, from the stub's call to its return. arch/runtime.h says how these are called.
#pragma once

#include "patch/runtime/block.h"

// For a site whose one action is a plain entry, as activation_begin has it; and for one whose one action is a return.
void runtime_enter(struct runtime_block *block, const struct runtime_site *site);
void runtime_return(struct runtime_block *block, const struct runtime_site *site);
void runtime_other(struct runtime_block *block, const struct runtime_site *site);
// For any site, where the CPU's counters are read.
void runtime_counting(struct runtime_block *block, const struct runtime_site *site);
// For any site, where they are read only for the calls that account/sampled_calls.h chooses.
void runtime_on_demand(struct runtime_block *block, const struct runtime_site *site);
