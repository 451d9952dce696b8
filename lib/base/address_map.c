#include "base/address_map.h"

#include "base/memory.h"

enum { FEWEST_BITS = 6 };

void address_map_reserve(struct address_map *map, size_t count)
{
	struct address_map old = *map;
	map->bits = GREATER(map->bits, FEWEST_BITS);
	while ((size_t)1 << map->bits < 2 * count)
		map->bits++;
	if (map->bits == old.bits)
		return;
	map->slots = allocate((size_t)1 << map->bits, sizeof *map->slots);
	for (size_t i = 0; old.slots && i < (size_t)1 << old.bits; i++)
		if (old.slots[i].value)
			*address_map_slot(map, old.slots[i].address) = old.slots[i];
	free(old.slots);
}

void address_map_add(struct address_map *map, uint64_t address, void *value)
{
	address_map_reserve(map, ++map->count);
	*address_map_slot(map, address) = (struct address_slot){ address, value };
}

// Those after it may have been kept from their places by it, so they are put in again.
void address_map_remove(struct address_map *map, uint64_t address)
{
	size_t mask = ((size_t)1 << map->bits) - 1, at = (size_t)(address_map_slot(map, address) - map->slots);
	map->slots[at].value = NULL;
	map->count--;
	for (at = (at + 1) & mask; map->slots[at].value; at = (at + 1) & mask) {
		struct address_slot moved = map->slots[at];
		map->slots[at].value = NULL;
		*address_map_slot(map, moved.address) = moved;
	}
}

void address_map_clear(struct address_map *map)
{
	free(map->slots);
	*map = (struct address_map){ 0 };
}
