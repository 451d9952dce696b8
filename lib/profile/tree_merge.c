#include "profile/tree_merge.h"

#include "base/text.h"
#include "profile/median.h"

// For each node of `from`, the index of that with the same path in `into`, which gains those that it lacks.
static size_t *match_nodes(struct profile *into, const struct tree_node *from)
{
	struct {
		char *key;
		size_t value;
	} *known = NULL;
	size_t *matches = NULL;
	sh_new_arena(known);
	FOR_EACH(node, into->tree) {
		SCOPED(free) char *key = text_format("%.0f %s", isnan(node->parent) ? -1 : node->parent, node->region);
		shput(known, key, (size_t)(node - into->tree));
	}
	FOR_EACH(node, from) {
		double parent = isnan(node->parent) || !matches ? NAN : (double)matches[(size_t)node->parent];
		SCOPED(free) char *key = text_format("%.0f %s", isnan(parent) ? -1 : parent, node->region);
		ptrdiff_t at = shgeti(known, key);
		arrput(matches, at < 0 ? arrlenu(into->tree) : known[at].value);
		if (at >= 0)
			continue;
		arrput(into->tree, ((struct tree_node){ .region = text_copy(node->region), .parent = parent }));
		while (arrlen(arrlast(into->tree).totals) < arrlen(into->events))
			arrput(arrlast(into->tree).totals, 0);
	}
	shfree(known);
	return matches;
}

void tree_merge(struct profile *into, const struct profile *from, const ptrdiff_t *sources)
{
	SCOPED(array_free) size_t *matches = match_nodes(into, from->tree);
	for (size_t i = 0; i < arrlenu(matches); i++) {
		struct tree_node *node = &into->tree[matches[i]];
		node->calls += from->tree[i].calls;
		for (size_t event = 0; event < arrlenu(node->totals); event++)
			node->totals[event] += sources[event] < 0 ? NAN : from->tree[i].totals[sources[event]];
	}
	tree_find_selves(into->tree);
}

void tree_combine_runs(struct profile *const *runs)
{
	struct profile *last = arrlast(runs);
	size_t events = arrlenu(last->events), run_count = arrlenu(runs);
	SCOPED(array_free) size_t **matches = NULL;
	SCOPED(array_free) double *values = NULL;
	FOR_EACH(run, runs)
		arrput(matches, match_nodes(last, (*run)->tree));
	SCOPED(free) const struct tree_node **same = allocate(arrlenu(last->tree) * run_count + 1, sizeof *same);
	for (size_t run = 0; run < arrlenu(matches); run++) {
		for (size_t i = 0; i < arrlenu(matches[run]); i++)
			same[matches[run][i] * run_count + run] = &runs[run]->tree[i];
		arrfree(matches[run]);
	}
	FOR_EACH(node, last->tree) {
		for (size_t event = 0; event <= events; event++) { // The last is the calls.
			CLEAR(values);
			for (size_t run = 0; run < run_count; run++) {
				const struct tree_node *other = same[(size_t)(node - last->tree) * run_count + run];
				arrput(values, !other ? 0 : event < events ? other->totals[event] : other->calls);
			}
			*(event < events ? &node->totals[event] : &node->calls) = median_of(values);
		}
	}
	tree_find_selves(last->tree);
}

void tree_add_pass(struct profile *into, const struct profile *from, const size_t *events)
{
	SCOPED(array_free) size_t *matches = match_nodes(into, from->tree);
	for (size_t i = 0; i < arrlenu(matches); i++)
		FOR_EACH(event, events)
			into->tree[matches[i]].totals[*event] = from->tree[i].totals[*event];
	tree_find_selves(into->tree);
}
