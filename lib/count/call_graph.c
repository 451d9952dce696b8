#include "count/call_graph.h"

// A region keeps so many contexts, if the run has room. Beyond that it gains only those with a large share.
enum { MOST_CONTEXTS = 20000, MOST_CONTEXTS_OF_ALL = 400000, LEAST_SHARE = 1000 };

struct call_graph *call_graph_of(struct call_graph **graphs, uint32_t region)
{
	while (arrlenu(*graphs) <= region)
		arrput(*graphs, (struct call_graph){ 0 });
	return &(*graphs)[region];
}

void call_graph_release(struct call_graph *graph)
{
	hmfree(graph->sums);
	hmfree(graph->contexts);
}

static uint64_t pair_of(uint32_t high, uint32_t low)
{
	return (uint64_t)high << 32 | low;
}

static struct call_sum *sum_of(struct call_graph *graph, uint32_t caller, uint32_t callee)
{
	struct call_sum *sum = hmgetp_null(graph->sums, pair_of(caller, callee));
	if (sum)
		return sum;
	hmputs(graph->sums, ((struct call_sum){ .key = pair_of(caller, callee) }));
	return &graph->sums[hmlen(graph->sums) - 1];
}

static bool holds(const uint32_t *regions, uint32_t region)
{
	FOR_EACH(each, regions)
		if (*each == region)
			return true;
	return false;
}

// A region that opens is a call of the function in which it does.
static void add_edge(struct call_graph **graphs, const struct call_tree *tree, const struct context_edge *edge)
{
	const struct context *from = &tree->contexts[edge->key >> 32], *to = &tree->contexts[edge->to];
	bool changes_set = edge->key & EDGE_TO_SET;
	FOR_EACH(region, (*tree->sets)[to->set]) {
		if (changes_set && holds((*tree->sets)[from->set], *region))
			continue;
		struct call_graph *graph = call_graph_of(graphs, *region);
		sum_of(graph, NO_FUNCTION_NUMBER, to->function)->calls += edge->calls;
		if (changes_set)
			continue;
		struct call_sum *sum = sum_of(graph, from->function, to->function);
		sum->calls += edge->calls;
		// The edges' order depends on when code was translated, and so the earliest context gives the site.
		if (tree->sites[edge - tree->edges] && (!sum->site || edge->key >> 32 < sum->site_context)) {
			sum->site = tree->sites[edge - tree->edges];
			sum->site_context = (uint32_t)(edge->key >> 32);
		}
	}
}

// The contexts of a tree that lie in one region.
struct subtree {
	const struct call_tree *tree;
	const uint32_t *members; // array, parents first
	struct member {
		uint64_t total;
		uint32_t stamp, place; // The first tells whether it is a member. The second is in the graph's contexts.
	} * by_context;
	uint32_t stamp;
};

static struct member *parent_of(const struct subtree *part, uint32_t context)
{
	struct member *parent = &part->by_context[part->tree->contexts[context].parent];
	return parent->stamp == part->stamp ? parent : NULL;
}

static bool is_outermost(const struct subtree *part, uint32_t context)
{
	const struct context *contexts = part->tree->contexts;
	for (uint32_t at = context; contexts[context].adds_function && parent_of(part, at);)
		if (contexts[at = contexts[at].parent].function == contexts[context].function)
			return false;
	return contexts[context].adds_function;
}

static void add_inclusive(struct call_graph *graph, const struct subtree *part)
{
	FOR_EACH(member, part->members)
		part->by_context[*member] = (struct member){ part->tree->instructions[*member], part->stamp, 0 };
	for (size_t i = arrlenu(part->members); i--;) {
		const struct context *context = &part->tree->contexts[part->members[i]];
		struct member *parent = parent_of(part, part->members[i]);
		uint64_t total = part->by_context[part->members[i]].total;
		*(parent ? &parent->total : &graph->instructions) += total;
		if (!total || !is_outermost(part, part->members[i]))
			continue;
		sum_of(graph, NO_FUNCTION_NUMBER, context->function)->inclusive += total;
		if (parent)
			sum_of(graph, part->tree->contexts[context->parent].function, context->function)->inclusive +=
				total;
	}
}

// What a new context must have cost to be kept.
static uint64_t least_total(const struct call_graph *graph, const struct subtree *part, size_t most)
{
	size_t room = most - LESSER(most, hmlenu(graph->contexts)), count = arrlenu(part->members);
	if (count <= room)
		return 0;
	SCOPED(free) uint64_t *totals = allocate(count, sizeof *totals);
	for (size_t i = 0; i < count; i++)
		totals[i] = part->by_context[part->members[i]].total;
	qsort(totals, count, sizeof *totals, compare_leading_u64);
	return LESSER(totals[count - room - 1] + 1, graph->instructions / LEAST_SHARE);
}

static void add_contexts(struct call_graph *graph, const struct subtree *part, size_t most)
{
	uint64_t least = least_total(graph, part, most);
	FOR_EACH(index, part->members) {
		const struct context *context = &part->tree->contexts[*index];
		struct member *member = &part->by_context[*index], *parent = parent_of(part, *index);
		member->place = NO_CONTEXT;
		if (!member->total || (parent && parent->place == NO_CONTEXT))
			continue;
		uint64_t key = pair_of(parent ? parent->place : NO_CONTEXT, context->function);
		ptrdiff_t place = parent && context->continues ? parent->place : hmgeti(graph->contexts, key);
		if (place < 0 && parent && member->total < least) {
			graph->contexts[parent->place].instructions += member->total;
			graph->is_cut = true;
			continue;
		}
		if (place < 0) {
			place = hmlen(graph->contexts);
			hmputs(graph->contexts, ((struct graph_context){ key, 0 }));
		}
		graph->contexts[member->place = (uint32_t)place].instructions += part->tree->instructions[*index];
	}
}

void call_graphs_add_tree(struct call_graph **graphs, const struct call_tree *tree)
{
	SCOPED(array_free) uint32_t **members = NULL; // Arrays, by region.
	SCOPED(free) struct member *by_context = allocate(arrlenu(tree->contexts), sizeof *by_context);
	for (const struct context_edge *edge = tree->edges; edge <= &tree->edges[tree->edge_mask]; edge++)
		if (edge->calls && !(edge->key & EDGE_UNCOUNTED))
			add_edge(graphs, tree, edge);
	size_t regions = 0;
	for (uint32_t i = 0; i < arrlenu(tree->contexts); i++) {
		FOR_EACH(region, (*tree->sets)[tree->contexts[i].set]) {
			while (arrlenu(members) <= *region)
				arrput(members, NULL);
			regions += !members[*region];
			arrput(members[*region], i);
		}
	}
	for (uint32_t region = 0; region < arrlenu(members); region++) {
		struct subtree part = { tree, members[region], by_context, region + 1 };
		if (!part.members)
			continue;
		add_inclusive(call_graph_of(graphs, region), &part);
		add_contexts(&(*graphs)[region], &part, LESSER((size_t)MOST_CONTEXTS, MOST_CONTEXTS_OF_ALL / regions));
		arrfree(members[region]);
		for (ptrdiff_t i = 0; i < hmlen((*graphs)[region].sums); i++)
			(*graphs)[region].sums[i].site_context = ROOT_CONTEXT;
	}
}

static int compare_callers(const void *left, const void *right)
{
	const struct code_caller *a = left, *b = right;
	return a->inclusive != b->inclusive ? ORDER(b->inclusive, a->inclusive)
	       : a->calls != b->calls	    ? ORDER(b->calls, a->calls)
					    : ORDER(a->function, b->function);
}

static uint64_t site_address(const struct path_table *paths, uint32_t site, uint32_t caller)
{
	const struct code_path *path = &paths->paths[site];
	return path->path.length && path->piece->function == caller ? path_site(path).address : 0;
}

void call_graph_add_stubs(struct call_graph *graph, const struct path_table *paths, const struct sparse_counts *counts)
{
	FOR_EACH_COUNT(index, counts) {
		const struct code_piece *piece = paths->paths[index].piece;
		uint64_t count = sparse_counts_get(counts, index);
		if (!piece->stub_at || paths->paths[index].path.length != piece->count)
			continue;
		for (size_t i = 0; i < 2; i++) {
			struct call_sum *sum = sum_of(graph, i ? piece->function : NO_FUNCTION_NUMBER, piece->stub);
			sum->calls += count;
			sum->inclusive += count * (piece->count - piece->stub_at);
			if (!sum->site ||
			    path_site(&paths->paths[index]).address < path_site(&paths->paths[sum->site]).address)
				sum->site = index;
		}
	}
}

void call_graph_result(const struct call_graph *graph, const struct path_table *paths, struct function_indexes indexes,
		       struct region_result *result)
{
	for (const struct call_sum *sum = graph->sums; sum && sum < graph->sums + hmlen(graph->sums); sum++) {
		uint32_t caller = (uint32_t)(sum->key >> 32),
			 callee = indexes.index_of(indexes.context, (uint32_t)sum->key);
		if (caller == NO_FUNCTION_NUMBER) {
			result->functions[callee].calls += (double)sum->calls;
			result->functions[callee].inclusive += (double)sum->inclusive;
			continue;
		}
		struct code_caller made = { indexes.index_of(indexes.context, caller),
					    site_address(paths, sum->site, caller), (double)sum->calls,
					    (double)sum->inclusive };
		arrput(result->functions[callee].callers, made);
	}
	for (ptrdiff_t i = 0; i < hmlen(graph->contexts); i++) {
		const struct graph_context *context = &graph->contexts[i];
		struct code_context made = { (uint32_t)(context->key >> 32),
					     indexes.index_of(indexes.context, (uint32_t)context->key),
					     (double)context->instructions };
		arrput(result->contexts, made);
	}
	// Code can run on into a function that lies within another's span, which is no transfer.
	FOR_EACH(function, result->functions) {
		SORT(function->callers, compare_callers);
		function->inclusive = GREATER(function->inclusive, function->instructions);
	}
	result->contexts_are_cut = graph->is_cut;
	result->callers_are_missing = graph->has_lost_callers;
}
