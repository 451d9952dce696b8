#include "count/index_lists.h"

void index_lists_add(struct index_lists *lists, uint64_t key, size_t value)
{
	uintptr_t head = (uintptr_t)address_map_get(&lists->heads, key), made = lists->spare;
	if (made) {
		lists->spare = lists->links[made - 1].next;
	} else {
		(void)arraddnptr(lists->links, 1);
		made = arrlenu(lists->links);
	}
	lists->links[made - 1] = (struct index_link){ (uint32_t)value, (uint32_t)head };
	if (head)
		address_map_slot(&lists->heads, key)->value = (void *)made;
	else
		address_map_add(&lists->heads, key, (void *)made);
}

void index_lists_remove(struct index_lists *lists, uint64_t key)
{
	uint32_t link = (uint32_t)(uintptr_t)address_map_get(&lists->heads, key);
	if (link)
		address_map_remove(&lists->heads, key);
	while (link) {
		uint32_t next = lists->links[link - 1].next;
		lists->links[link - 1].next = lists->spare;
		lists->spare = link;
		link = next;
	}
}

void index_lists_release(struct index_lists *lists)
{
	address_map_clear(&lists->heads);
	arrfree(lists->links);
}
