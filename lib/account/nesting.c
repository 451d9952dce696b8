#include "account/nesting.h"

#include "base/text.h"

struct node {
	uint32_t parent, region, depth;
	uint64_t calls;
	uint64_t *totals; // By channel.
	bool *lost;	  // By channel: some call lacked it. Or NULL.
};

struct nesting {
	const struct account_settings *settings;
	struct node *nodes; // array
	struct {
		uint64_t key;
		uint32_t value;
	} * children; // map, by parent and region
	bool is_cut;
};

struct nesting *nesting_create(const struct account_settings *settings)
{
	struct nesting *nesting = NEW(struct nesting);
	nesting->settings = settings;
	arrput(nesting->nodes, ((struct node){ .region = UINT32_MAX }));
	return nesting;
}

void nesting_destroy(struct nesting *nesting)
{
	FOR_EACH(node, nesting->nodes) {
		free(node->totals);
		free(node->lost);
	}
	arrfree(nesting->nodes);
	hmfree(nesting->children);
	free(nesting);
}

uint32_t nesting_child(struct nesting *nesting, uint32_t parent, uint32_t region)
{
	if (parent == NO_NODE)
		return parent;
	uint64_t key = (uint64_t)parent << 32 | region;
	uint32_t child = hmget(nesting->children, key), depth = nesting->nodes[parent].depth + 1;
	if (!child && (depth > DEEPEST_NODE || arrlen(nesting->nodes) > MOST_NODES)) {
		nesting->is_cut = true;
		return NO_NODE;
	}
	if (!child) {
		child = (uint32_t)arrlen(nesting->nodes);
		arrput(nesting->nodes,
		       ((struct node){ parent, region, depth,
				       .totals = allocate(nesting->settings->channel_count, sizeof(uint64_t)) }));
		hmput(nesting->children, key, child);
	}
	return child;
}

void nesting_add(struct nesting *nesting, uint32_t node, const struct call_node *from, const uint64_t *events)
{
	if (node == NO_NODE)
		return;
	const struct account_settings *settings = nesting->settings;
	struct node *into = &nesting->nodes[node];
	into->calls += from->calls;
	for (size_t i = 0; i < settings->channel_count; i++) {
		bool is_lost = events[settings->channel_count + i] || settings->is_uncounted[i];
		if (is_lost && !into->lost)
			into->lost = allocate(settings->channel_count, sizeof(bool));
		if (is_lost)
			into->lost[i] = true;
		into->totals[i] += events[i] + (i == CHANNEL_TIME || settings->is_clock[i] ? from->time : 0);
	}
}

void nesting_note_cut(struct nesting *nesting)
{
	nesting->is_cut = true;
}

bool nesting_result(const struct nesting *nesting, const char *const *names, struct apportioner apportioner,
		    struct tree_node **tree)
{
	for (const struct node *node = nesting->nodes + 1; node < nesting->nodes + arrlen(nesting->nodes); node++) {
		struct tree_node result = { .region = text_copy(names[node->region]),
					    .parent = node->parent == ROOT_NODE ? NAN : (double)node->parent - 1,
					    .calls = (double)node->calls };
		for (size_t i = 0; i < nesting->settings->event_count; i++) {
			struct event_channels event = nesting->settings->events[i];
			double total = estimate(sum_of(node->totals, event));
			apportioner.apportion(apportioner.context, node->region, i, node->totals[CHANNEL_TIME],
					      node->calls, &total);
			arrput(result.totals, node->lost && node->lost[event.count] ? NAN : total);
		}
		arrput(*tree, result);
	}
	tree_find_selves(*tree);
	return !nesting->is_cut;
}
