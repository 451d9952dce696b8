// Lists of numbers by address, which are too many for stb_ds. Zeroed, it is empty.
#pragma once

#include "base/address_map.h"
#include "base/containers.h"

struct index_lists {
	struct address_map heads; // 1 more than the index of each list's first link.
	struct index_link {
		uint32_t value, next;
	} * links; // array
	uint32_t spare;
};

void index_lists_add(struct index_lists *lists, uint64_t key, size_t value);
void index_lists_remove(struct index_lists *lists, uint64_t key);
void index_lists_release(struct index_lists *lists);

// `link` is a number, whose value is in links[link - 1].
#define FOR_EACH_LINK(link, lists, key)                                                                                \
	for (uint32_t link = (uint32_t)(uintptr_t)address_map_get(&(lists)->heads, key); link;                         \
	     link = (lists)->links[link - 1].next)
