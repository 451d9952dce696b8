// What a thread has open, in a few numbers that follow each change.
#pragma once

#include "account/state.h"
#include "base/containers.h"

// It fits two registers, as it is asked for at every crossing.
struct open_regions {
	const uint32_t *regions; // array, borrowed: without those whose calls are being skipped
	uint64_t set : 63;	 // A hash of them.
	bool is_empty : 1;	 // Not even a call that is being skipped is open.
};

struct summary {
	uint32_t *regions; // array, the latest last
	struct summarized_region {
		uint64_t activations, hash;
	} * by_region; // array
	int64_t skipped;
	uint64_t set;
};

// Makes its arrays long enough for that region to open.
void summary_make_room(struct summary *summary, uint32_t region);
void summary_release(struct summary *summary);

// `change` is as for host_observe.
HOT_PATH void summary_change(struct summary *summary, const struct activation *activation, int change)
{
	uint32_t region = activation->action.region;
	if (UNLIKELY(activation->flags & IS_SKIPPED)) {
		summary->skipped += change;
		return;
	}
	if (change > 0 && UNLIKELY(region >= arrlenu(summary->by_region)))
		summary_make_room(summary, region);
	struct summarized_region *own = &summary->by_region[region];
	if (change > 0 ? own->activations++ : --own->activations)
		return;
	size_t *count = &stbds_header(summary->regions)->length;
	summary->set += change > 0 ? own->hash : -own->hash;
	if (change > 0) {
		summary->regions[(*count)++] = region;
		return;
	}
	size_t at = --*count;
	while (summary->regions[at] != region)
		at--;
	summary->regions[at] = summary->regions[*count];
}

// The hash of its set with one more region, which has been open before. 0 if that is open now.
HOT_PATH uint64_t summary_set_with(const struct summary *summary, uint32_t region)
{
	return region < arrlenu(summary->by_region) && !summary->by_region[region].activations
		       ? (summary->set + summary->by_region[region].hash) & INT64_MAX
		       : 0;
}

static inline struct open_regions summary_open_regions(const struct summary *summary)
{
	return (struct open_regions){ summary->regions, summary->set & INT64_MAX,
				      !arrlen(summary->regions) && !summary->skipped };
}
