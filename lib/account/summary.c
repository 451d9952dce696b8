#include "account/summary.h"

#include "base/containers.h"

static uint64_t mix(uint64_t hash, uint64_t value)
{
	hash = (hash ^ value) * UINT64_C(0xff51afd7ed558ccd);
	hash = (hash ^ hash >> 32) * UINT64_C(0xc4ceb9fe1a85ec53);
	return hash ^ hash >> 29;
}

void summary_change(struct summary *summary, const struct activation *activation, int change)
{
	uint32_t region = activation->action.region;
	size_t at = 0;
	if (activation->flags & IS_SKIPPED) {
		summary->skipped += change;
		return;
	}
	while (at < arrlenu(summary->regions) && summary->regions[at] != region)
		at++;
	if (at == arrlenu(summary->regions)) {
		arrput(summary->regions, region);
		arrput(summary->activations, 0);
		summary->set += mix(1, region + UINT64_C(2));
	}
	if ((summary->activations[at] += change))
		return;
	arrdelswap(summary->regions, at);
	arrdelswap(summary->activations, at);
	summary->set -= mix(1, region + UINT64_C(2));
}

struct open_regions summary_open_regions(const struct summary *summary)
{
	return (struct open_regions){ summary->regions, summary->set & INT64_MAX,
				      !arrlen(summary->regions) && !summary->skipped };
}

void summary_release(struct summary *summary)
{
	arrfree(summary->regions);
	arrfree(summary->activations);
	*summary = (struct summary){ 0 };
}
