// What the account needs of the thread where calls have details: its registers, its memory and its callers.
#pragma once

#include "patch/runtime/block.h"

// For a thread's first crossing.
void site_state_start(struct runtime_block *block);
