#include "account/summary.h"

static uint64_t mix(uint64_t hash, uint64_t value)
{
	hash = (hash ^ value) * UINT64_C(0xff51afd7ed558ccd);
	hash = (hash ^ hash >> 32) * UINT64_C(0xc4ceb9fe1a85ec53);
	return hash ^ hash >> 29;
}

void summary_make_room(struct summary *summary, uint32_t region)
{
	for (uint64_t each = arrlenu(summary->by_region); each <= region; each++)
		arrput(summary->by_region, ((struct summarized_region){ 0, mix(1, each + 2) }));
	arrsetcap(summary->regions, arrlenu(summary->by_region));
}

void summary_release(struct summary *summary)
{
	arrfree(summary->regions);
	arrfree(summary->by_region);
	*summary = (struct summary){ 0 };
}
