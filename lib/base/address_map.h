// A map from addresses to pointers, for lookups that are too many for stb_ds. Zeroed, it is empty.
#pragma once

#include <stddef.h>
#include <stdint.h>

struct address_map {
	struct address_slot {
		uint64_t address;
		void *value; // NULL if the slot is free.
	} * slots;
	size_t count;
	unsigned bits; // Of a slot's index.
};

// Its own, or the free one where it would go. Neighbours share a hash, as they are often looked up together.
static inline struct address_slot *address_map_slot(const struct address_map *map, uint64_t address)
{
	size_t at = (address / 8 * 0x9e3779b97f4a7c15) >> (64 - map->bits);
	while (map->slots[at].value && map->slots[at].address != address)
		at = (at + 1) & (((size_t)1 << map->bits) - 1);
	return &map->slots[at];
}

// NULL if there is none.
static inline void *address_map_get(const struct address_map *map, uint64_t address)
{
	return map->slots ? address_map_slot(map, address)->value : NULL;
}

// The address must be new, and the value not NULL.
void address_map_add(struct address_map *map, uint64_t address, void *value);
void address_map_remove(struct address_map *map, uint64_t address); // It must be there.
// Makes room for so many in all.
void address_map_reserve(struct address_map *map, size_t count);
void address_map_clear(struct address_map *map);
