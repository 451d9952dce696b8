#include "count/pages.h"

struct code_page *pages_find(struct code_pages *pages, uint64_t address)
{
	if (pages->latest && pages->latest->address == address)
		return pages->latest;
	if (!(pages->latest = address_map_get(&pages->by_address, address))) {
		pages->latest = NEW(struct code_page);
		pages->latest->address = address;
		address_map_add(&pages->by_address, address, pages->latest);
		arrput(pages->all, pages->latest);
	}
	return pages->latest;
}

void pages_release(struct code_pages *pages)
{
	FOR_EACH(page, pages->all)
		free(*page);
	arrfree(pages->all);
	address_map_clear(&pages->by_address);
	*pages = (struct code_pages){ 0 };
}
