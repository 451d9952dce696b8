#include "metric/topdown.h"

#include "base/text.h"
#include "metric/formula.h"

#include <math.h>

const struct node_facts topdown_nodes[NODE_COUNT] = {
	{ "frontend_bound", "frontend bound", 1,
	  "The core waits for instructions: look at code size and layout, and try profile-guided optimisation." },
	{ "fetch_latency", "fetch latency", 2,
	  "Instruction fetch stalls: count L1-icache-load-misses and iTLB-load-misses, and keep hot code together." },
	{ "fetch_bandwidth", "fetch bandwidth", 2,
	  "Decoding cannot keep up: look for large unrolled loops and for many taken branches." },
	{ "bad_speculation", "bad speculation", 1,
	  "Work is done and thrown away: count branch-misses, and look for branches that depend on data." },
	{ "branch_mispredicts", "branch mispredicts", 2,
	  "Branches are guessed wrong: sort or group the data, or make the hot branches branchless." },
	{ "machine_clears", "machine clears", 2,
	  "The pipeline is flushed: look for data shared between threads, and for self-modifying code." },
	{ "backend_bound", "backend bound", 1,
	  "Instructions wait for data or for execution units: try -e @cache to see whether it is memory." },
	{ "memory_bound", "memory bound", 2,
	  "The core waits for loads and stores: count @cache and @memory, and look at data layout and access order." },
	{ "resource_bound", "resource bound", 2,
	  "The core's queues are full, most often of waiting loads: count @cache, and look at data layout." },
	{ "core_bound", "core bound", 2,
	  "Execution units are the limit: look for divisions and for long chains of dependent instructions." },
	{ "retiring", "retiring", 1,
	  "The core is busy with useful work: to go faster, run fewer instructions, or vectorise." },
	{ "heavy_operations", "heavy operations", 2,
	  "Complex or microcoded instructions dominate: look for string instructions, gathers and denormals." },
	{ "light_operations", "light operations", 2,
	  "Simple instructions flow freely: to go faster, run fewer of them, or vectorise." },
	{ "smt_contention", "SMT contention", 1,
	  "The core's other thread takes the slots: measure with it idle, or pin with --cpu." },
};

const struct topdown_model *topdown_model_named(const char *name)
{
	for (const struct topdown_model *model = topdown_models; name && model->name; model++)
		if (text_equal(model->name, name))
			return model;
	return NULL;
}

static const struct term *find_term(const struct topdown_model *model, const char *symbol)
{
	for (size_t i = 0; i < MAX_MODEL_PARTS; i++)
		for (const struct term *term = model->parts[i]; term && term->symbol; term++)
			if (text_equal(term->symbol, symbol))
				return term;
	return NULL;
}

int topdown_depth(const struct topdown_model *model)
{
	return find_term(model, topdown_nodes[NODE_FETCH_LATENCY].key) ? 2 : 1;
}

static bool is_certain(const struct term *term)
{
	for (const char *const *symbol = certain_symbols; *symbol; symbol++)
		if (text_equal(term->symbol, *symbol))
			return true;
	return false;
}

bool topdown_event_is_certain(const char *name, uint64_t config)
{
	for (const struct topdown_model *model = topdown_models; model->name; model++)
		for (size_t i = 0; i < MAX_MODEL_PARTS; i++)
			for (const struct term *term = model->parts[i]; term && term->symbol; term++)
				if (term->config == config && text_equal(term->text, name) && is_certain(term))
					return true;
	return false;
}

struct evaluation {
	const struct topdown_model *model;
	struct count_source source; // Without a function, the events are only collected.
	const struct term **events; // array
};

static bool find_symbol(void *context, struct formula_name name, double *out)
{
	struct evaluation *evaluation = context;
	const struct term *term = find_term(evaluation->model, name.text);
	*out = NAN;
	if (!term)
		return false;
	if (!term->config)
		return !failed(formula_evaluate(term->text, (struct formula_scope){ find_symbol, evaluation }, out));
	if (evaluation->source.count) {
		*out = evaluation->source.count(evaluation->source.context, term->text);
		return true;
	}
	FOR_EACH(known, evaluation->events)
		if (*known == term)
			return true;
	arrput(evaluation->events, term);
	return true;
}

// Level 1 goes first, so that its events are the first to be placed on counters.
static void evaluate_nodes(struct evaluation *evaluation, int deepest, double shares[NODE_COUNT])
{
	for (size_t node = 0; node < NODE_COUNT; node++)
		shares[node] = NAN;
	for (int level = 1; level <= deepest; level++)
		for (size_t node = 0; node < NODE_COUNT; node++)
			if (topdown_nodes[node].level == level)
				find_symbol(evaluation, (struct formula_name){ .text = topdown_nodes[node].key },
					    &shares[node]);
}

const struct term **topdown_events(const struct topdown_model *model, int level)
{
	struct evaluation evaluation = { .model = model };
	double unused[NODE_COUNT];
	evaluate_nodes(&evaluation, level, unused);
	return evaluation.events;
}

void topdown_evaluate(const struct topdown_model *model, int level, struct count_source source,
		      double shares[NODE_COUNT])
{
	evaluate_nodes(&(struct evaluation){ .model = model, .source = source }, level, shares);
}

static const char *flaw_of_shares(const double shares[NODE_COUNT], double slack)
{
	double sum = 0, parent = NAN;
	if (shares[NODE_RETIRING] > 1 + slack)
		return "more was retired than there were slots";
	for (size_t node = 0; node < NODE_COUNT; node++)
		if (shares[node] < -slack || shares[node] > 1 + slack)
			return "a share is far outside 0 to 100%";
	for (size_t node = 0; node < NODE_COUNT; node++) {
		if (topdown_nodes[node].level == 1 && !isnan(shares[node]))
			sum += parent = shares[node];
		else if (shares[node] > parent + slack)
			return "a share of level 2 is far above the one that it is part of";
	}
	if (fabs(sum - 1) > slack)
		return "the shares do not add up to 100%";
	// Where bad speculation is what remains, it takes in every slot that a dead counter missed.
	if (shares[NODE_FRONTEND] == 0 && shares[NODE_BACKEND] == 0 && shares[NODE_BAD_SPECULATION] > slack)
		return "slots were lost, but no stall was counted";
	return NULL;
}

const char *topdown_flaw(const struct topdown_model *model, struct count_source source, const double shares[NODE_COUNT],
			 bool are_estimates)
{
	// The makers' formulas are approximate: Arm's take a fixed toll for each mispredicted branch, and go below 0.
	static const double exact_slack = 0.15, estimated_slack = 0.3;
	double slots;
	find_symbol(&(struct evaluation){ .model = model, .source = source }, (struct formula_name){ .text = "S" },
		    &slots);
	if (!(slots > 0))
		return "no slots were counted";
	if (!(shares[NODE_RETIRING] > 0))
		return "nothing was retired";
	return flaw_of_shares(shares, are_estimates ? estimated_slack : exact_slack);
}

// Retiring is the answer only when no loss is large enough to be flagged.
enum topdown_node topdown_bottleneck(const struct topdown_model *model, const double shares[NODE_COUNT])
{
	static const double usual_threshold = 0.2; // For makers that publish none.
	enum topdown_node worst = NODE_COUNT;
	for (enum topdown_node node = 0; node < NODE_COUNT; node++) {
		bool flagged = shares[node] > (model->thresholds ? model->thresholds[node] : usual_threshold);
		if (topdown_nodes[node].level == 1 && node != NODE_RETIRING && flagged &&
		    (worst == NODE_COUNT || shares[node] > shares[worst]))
			worst = node;
	}
	if (worst == NODE_COUNT && isnan(shares[NODE_RETIRING]))
		return NODE_COUNT;
	enum topdown_node parent = worst == NODE_COUNT ? NODE_RETIRING : worst;
	worst = parent;
	for (enum topdown_node child = parent + 1; child < NODE_COUNT && topdown_nodes[child].level == 2; child++)
		if (worst == parent ? !isnan(shares[child]) : shares[child] > shares[worst])
			worst = child;
	return worst;
}
