// What the thread does itself at a hook, as lib/probe does for one that traps.
#pragma once

#include "patch/runtime/block.h"

// Whether there is a probe at the address, which perforate is asked for the first time.
bool watch_address(struct runtime_block *block, uint64_t address, bool red_zone_is_dead);
// How the thread has come to this address.
enum arrival hooks_arrive(struct runtime_block *block, uint64_t address);
// For a frame that is complete.
void hooks_follow(struct runtime_block *block, unsigned hooks);
