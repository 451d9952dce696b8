#include "count/call_tree.h"

enum { FIRST_EDGES = 256 };

void call_tree_init(struct call_tree *tree, uint32_t *const *const *sets)
{
	*tree = (struct call_tree){ .edges = allocate(FIRST_EDGES, sizeof *tree->edges),
				    .sites = allocate(FIRST_EDGES, sizeof *tree->sites),
				    .edge_mask = FIRST_EDGES - 1,
				    .sets = sets };
	arrput(tree->contexts, ((struct context){ .function = NO_FUNCTION_NUMBER }));
	arrput(tree->instructions, 0);
}

void call_tree_release(struct call_tree *tree)
{
	arrfree(tree->contexts);
	arrfree(tree->instructions);
	free(tree->edges);
	free(tree->sites);
}

static struct context_edge *place_of(const struct call_tree *tree, uint64_t key)
{
	for (size_t at = edge_place(key);; at++) {
		struct context_edge *edge = &tree->edges[at & tree->edge_mask];
		if (!edge->to || edge->key == key)
			return edge;
	}
}

static void put(struct call_tree *tree, struct context_edge *place, struct context_edge edge, uint32_t site)
{
	*place = edge;
	tree->sites[place - tree->edges] = site;
}

static void grow(struct call_tree *tree)
{
	SCOPED(free) struct context_edge *former = tree->edges;
	SCOPED(free) uint32_t *former_sites = tree->sites;
	size_t room = tree->edge_mask + 1;
	tree->edge_mask = 2 * room - 1;
	tree->edges = allocate(2 * room, sizeof *former);
	tree->sites = allocate(2 * room, sizeof *former_sites);
	for (size_t i = 0; i < room; i++)
		if (former[i].to)
			put(tree, place_of(tree, former[i].key), former[i], former_sites[i]);
}

static uint32_t add_context(struct call_tree *tree, struct context context)
{
	arrput(tree->contexts, context);
	arrput(tree->instructions, 0);
	return (uint32_t)arrlen(tree->contexts) - 1;
}

static uint32_t context_for_call(struct call_tree *tree, uint32_t from, uint32_t function)
{
	struct context made = {
		.parent = from, .function = function, .set = tree->contexts[from].set, .adds_function = true
	};
	bool has_same_functions = true;
	for (uint32_t at = from; at != ROOT_CONTEXT; at = tree->contexts[at].parent) {
		const struct context *above = &tree->contexts[at];
		if (above->function == function && has_same_functions)
			return at;
		made.adds_function = above->function != function;
		has_same_functions &= !above->adds_function;
		if (!made.adds_function || above->continues)
			break;
	}
	return add_context(tree, made);
}

static bool includes(const struct call_tree *tree, uint32_t set, uint32_t part)
{
	const uint32_t *regions = (*tree->sets)[set];
	FOR_EACH(region, (*tree->sets)[part]) {
		size_t at = 0;
		while (at < arrlenu(regions) && regions[at] != *region)
			at++;
		if (at == arrlenu(regions))
			return false;
	}
	return true;
}

// Regions that open lie inside those that stay open, so a context continues the nearest that has no others.
static uint32_t context_for_set(struct call_tree *tree, uint32_t from, uint32_t set)
{
	uint32_t at = from;
	while (tree->contexts[at].continues && !includes(tree, set, tree->contexts[at].set))
		at = tree->contexts[at].parent;
	if (tree->contexts[at].set == set)
		return at;
	return at == from ? add_context(tree, (struct context){ at, tree->contexts[at].function, set, true, true })
			  : call_tree_find_edge(tree, at, set | EDGE_TO_SET | EDGE_UNCOUNTED, 0)->to;
}

struct context_edge *call_tree_find_edge(struct call_tree *tree, uint32_t from, uint32_t to_what, uint32_t site)
{
	struct context_edge *edge = place_of(tree, edge_key(from, to_what)),
			    *first = &tree->edges[edge_place(edge_key(from, to_what)) & tree->edge_mask];
	if (edge->to && edge->calls <= first->calls)
		return edge;
	if (edge->to) { // The first place is the quick one. The edge that had it can still be found here.
		struct context_edge busier = *edge;
		uint32_t own_site = tree->sites[edge - tree->edges];
		put(tree, edge, *first, tree->sites[first - tree->edges]);
		put(tree, first, busier, own_site);
		return first;
	}
	uint32_t number = to_what & ~(uint32_t)(EDGE_TO_SET | EDGE_UNCOUNTED);
	uint32_t to = to_what & EDGE_UNCOUNTED
			      ? call_tree_find_edge(tree, from, to_what & ~(uint32_t)EDGE_UNCOUNTED, site)->to
		      : to_what & EDGE_TO_SET ? context_for_set(tree, from, number)
					      : context_for_call(tree, from, number);
	// At most a quarter full, so that most edges are at their first place.
	if (4 * ++tree->edge_count > tree->edge_mask)
		grow(tree);
	edge = place_of(tree, edge_key(from, to_what));
	put(tree, edge, (struct context_edge){ edge_key(from, to_what), to, 0 }, site);
	return edge;
}

uint32_t call_tree_renew_context(struct call_tree *tree, const struct tree_renewal *renewal, uint32_t context)
{
	const struct context *former = renewal->former->contexts;
	uint32_t *places = renewal->places;
	SCOPED(array_free) uint32_t *missing = NULL;
	for (uint32_t at = context; at != ROOT_CONTEXT && !places[at]; at = former[at].parent)
		arrput(missing, at);
	for (size_t i = arrlenu(missing); i--;) {
		const struct context *each = &former[missing[i]];
		uint32_t to_what = each->continues ? renewal->renumber_set(renewal->context, each->set) | EDGE_TO_SET
						   : each->function;
		places[missing[i]] = call_tree_find_edge(tree, places[each->parent], to_what, 0)->to;
	}
	return places[context];
}
