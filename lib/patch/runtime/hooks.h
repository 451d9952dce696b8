// What the thread does itself at a hook, as lib/probe does for one that traps.
#pragma once

#include "patch/runtime/block.h"

// The entry for an address, or NULL if perforate has not been asked for it.
HOT_PATH const struct watch *watch_find(const struct runtime_space *space, uint64_t address)
{
	const struct watch_table *table = __atomic_load_n(&space->watches, __ATOMIC_ACQUIRE);
	for (uint64_t at = watch_hash(address);; at++) {
		const struct watch *watch = &table->watches[at & table->mask];
		uint64_t found = __atomic_load_n(&watch->address, __ATOMIC_ACQUIRE);
		if (LIKELY(found == address))
			return watch;
		if (!found)
			return NULL;
	}
}

// Whether there is a probe at the address, which perforate is asked for the first time.
bool watch_address(struct runtime_block *block, uint64_t address, bool red_zone_is_dead);
// How the thread has come to this address.
enum arrival hooks_arrive(struct runtime_block *block, uint64_t address);
// For a frame that is complete.
void hooks_follow(struct runtime_block *block, unsigned hooks);
