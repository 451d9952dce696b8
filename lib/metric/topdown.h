// Top-down analysis: how a CPU's issue slots were spent. Each kind of CPU is data, in models.c.
#pragma once

#include "metric/models.h"

struct node_facts {
	const char *key, *title;
	int level;
	const char *advice; // What it means as the bottleneck, and what to look at.
};
extern const struct node_facts topdown_nodes[NODE_COUNT];

const struct topdown_model *topdown_model_named(const char *name); // Or NULL.
// The deepest level that it has.
int topdown_depth(const struct topdown_model *model);
// The events that its nodes down to `level` need. The caller frees the array.
const struct term **topdown_events(const struct topdown_model *model, int level);
// Whether some model has this event, and any code with mispredicted branches and cache misses moves it.
bool topdown_event_is_certain(const char *name, uint64_t config);

struct count_source {
	double (*count)(void *context, const char *event); // NaN if it was not measured.
	void *context;
};
// Fills in fractions of all slots; NaN for nodes that the model or the level lacks.
void topdown_evaluate(const struct topdown_model *model, int level, struct count_source source,
		      double shares[NODE_COUNT]);
// What is impossible about these shares or the counts behind them, as a clause; or NULL. Estimates get more room.
const char *topdown_flaw(const struct topdown_model *model, struct count_source source, const double shares[NODE_COUNT],
			 bool are_estimates);
// The node to look at first, or NODE_COUNT if nothing is known.
enum topdown_node topdown_bottleneck(const struct topdown_model *model, const double shares[NODE_COUNT]);
