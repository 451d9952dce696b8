#include "measure/topdown_checks.h"

#include "measure/count_checks.h"
#include "metric/derived.h"

// Groups that take turns need several each.
enum { ONE_GROUP_MILLISECONDS = 20, TURNS_MILLISECONDS = 150 };

// The floors are well under what any core should give, and well over what the other loops give.
static const struct loop {
	enum workload_kind kind;
	const char *name;
	enum topdown_node node;
	double floor;
	enum topdown_node child; // NODE_COUNT where cores differ.
} loops[] = {
	{ WORKLOAD_CHASE, "cache misses", NODE_BACKEND, 0.5, NODE_MEMORY },
	{ WORKLOAD_DIVIDE, "divisions", NODE_BACKEND, 0.5, NODE_CORE },
	// Refilling the pipeline counts as frontend bound, which may be the larger. This floor is Intel's threshold.
	{ WORKLOAD_GUESS, "random branches", NODE_BAD_SPECULATION, 0.15, NODE_MISPREDICTS },
	{ WORKLOAD_JUMP, "jumps", NODE_FRONTEND, 0.4, NODE_COUNT },
	{ WORKLOAD_ADD, "additions", NODE_RETIRING, 0.5, NODE_LIGHT },
};

static char *show_share(double share)
{
	return isnan(share) ? text_copy("null") : text_format("%.0f%%", 100 * share);
}

// The whole of level 1, or the two children, for whoever reads the report.
static char *describe_shares(const double shares[NODE_COUNT], int level, enum topdown_node parent)
{
	char *text = NULL;
	for (enum topdown_node node = level == 1 ? 0 : parent; node < NODE_COUNT; node++) {
		if (level == 2 && node != parent && topdown_nodes[node].level == 1)
			break;
		if (topdown_nodes[node].level <= level && !isnan(shares[node]))
			text_append(&text, "%s%s %.0f%%", text ? ", " : "", topdown_nodes[node].title,
				    100 * shares[node]);
	}
	return text;
}

// Intel's small cores split the backend by the queue that was full, and do not split retiring.
static enum topdown_node child_for(const struct loop *loop, const double shares[NODE_COUNT])
{
	if (isnan(shares[NODE_RESOURCE]) || loop->node == NODE_BAD_SPECULATION)
		return loop->child;
	return loop->child == NODE_MEMORY ? NODE_RESOURCE : NODE_COUNT;
}

void check_breakdown(struct check **checks, const char *subject, enum workload_kind kind, int level,
		     const double shares[NODE_COUNT])
{
	const struct loop *loop = loops;
	while (loop->kind != kind)
		loop++;
	enum topdown_node child = level == 2 ? child_for(loop, shares) : NODE_COUNT;
	enum topdown_node node = child == NODE_COUNT ? loop->node : child;
	// The slots that the core's other thread took are not the loop's.
	double floor = loop->floor * (shares[NODE_SMT] > 0 ? 1 - fmin(shares[NODE_SMT], 0.5) : 1);
	double least = node == loop->node ? floor : fmax(floor, shares[loop->node]) / 2;
	// Formulas over counts that were scaled can overshoot a little.
	bool passed = shares[loop->node] >= floor && shares[node] >= least && shares[node] <= 1.1;
	SCOPED(free) char *name = text_format("%s: %s", loop->name, topdown_nodes[node].title);
	SCOPED(free) char *expected = text_format("over %.0f%%", 100 * least);
	SCOPED(free) char *measured = show_share(shares[node]);
	SCOPED(free) char *rest = describe_shares(shares, level, loop->node);
	checks_add(checks,
		   (struct check){ passed ? CHECK_PASSED : CHECK_FAILED, subject, name, expected, measured, rest });
}

// With the counts, a wrong code can be told from a wrong formula by someone who does not have the machine.
static void add_evidence(struct check *check, const struct trial *trial, const char *flaw)
{
	char *text = text_format("%s; counts", flaw ? flaw : check->remark ? check->remark : "no breakdown");
	const char *separator = ":";
	for (size_t i = 0; i < arrlenu(trial->profile->events); i++) {
		if (!trial->profile->events[i].hidden)
			continue;
		text_append(&text, "%s %s %.4g", separator, trial->profile->events[i].key,
			    trial->profile->regions->figures[i].total);
		separator = ",";
	}
	free((void *)check->remark);
	check->remark = text;
}

static void check_level(struct check **checks, const char *subject, int level, const cpu_set_t *cpus)
{
	struct trial_request request = { .workload.milliseconds = TURNS_MILLISECONDS,
					 .topdown_level = level,
					 .cpus = cpus };
	bool has_evidence = false; // That of one failure keeps the report short.
	for (const struct loop *loop = loops; loop < loops + COUNT_OF(loops); loop++) {
		SCOPED(trial_release) struct trial trial = { 0 };
		struct breakdown breakdown = { 0 };
		request.workload.kind = loop->kind;
		if (!checks_run_trial(checks, subject, request, &trial))
			return;
		if (counter_plan_core_groups(trial.counting->plan) == 1)
			request.workload.milliseconds = ONE_GROUP_MILLISECONDS;
		if (!breakdown_of(trial.profile, trial.profile->regions, -1, &breakdown))
			for (size_t node = 0; node < NODE_COUNT; node++)
				breakdown.shares[node] = NAN;
		check_breakdown(checks, subject, loop->kind, level, breakdown.shares);
		if (arrlast(*checks).verdict == CHECK_FAILED && !has_evidence) {
			add_evidence(&arrlast(*checks), &trial, breakdown.flaw);
			has_evidence = true;
		}
	}
}

static void check_core(struct check **checks, const struct core_pmus *cores, const struct core_pmu *core)
{
	SCOPED(free) char *where = text_format("top-down on %s", core->name);
	const struct topdown_model *model = NULL;
	cpu_set_t usable;
	const cpu_set_t *cpus = cores->count > 1 ? &usable : NULL;
	SCOPED(error_free)
	struct error *err = usable_cpus(core, &usable) ? counting_find_topdown(cores, cpus, &core, &model)
						       : error_new("perforate may use none of its CPUs");
	if (err)
		checks_skip(checks, where, NULL, err->message);
	for (int level = 1; model && level <= topdown_depth(model); level++) {
		SCOPED(free)
		char *subject = text_format("%s, level %d, by the formulas of %s", where, level, model->name);
		check_level(checks, subject, level, cpus);
	}
}

void check_topdown(struct check **checks)
{
	struct core_pmus cores = core_pmus_find();
	if (!cores.count)
		checks_skip(checks, "top-down", NULL, "this machine has no PMU");
	for (size_t i = 0; i < cores.count; i++)
		check_core(checks, &cores, &cores.each[i]);
}
