#include "report/common/function_changes.h"

#include "base/text.h"
#include "compare/workload.h"
#include "report/common/by_function.h"

enum { FUNCTIONS_BLAMED = 3, CALLERS_NAMED = 4 };

const char *function_status(const struct function_change *function)
{
	return !function->before ? "new" : !function->after ? "vanished" : "paired";
}

// Branches change where instructions do, and sim-cycles sums up the misses.
bool growth_is_shown(enum code_event work)
{
	return work == CODE_INSTRUCTIONS || work == CODE_REP_STEPS || work == CODE_SIM_CYCLES;
}

static const char *basis_words(enum basis basis)
{
	return basis == BASIS_PER_CALL ? " a call" : basis == BASIS_PER_UNIT ? " a unit" : "";
}

// "a <- b <- ...", or NULL if it has no caller.
static char *path_text(const struct region_pair *pair, const struct function_change *function, enum basis basis)
{
	SCOPED(array_free)
	const struct function_change **path = growth_path(pair, function, basis, CALLERS_NAMED + 1);
	char *text = NULL;
	for (size_t i = 0; i < arrlenu(path); i++) {
		SCOPED(free) char *name = abbreviated(i < CALLERS_NAMED ? path[i]->name : "...");
		text_append(&text, "%s%s", i ? " <- " : "", name);
	}
	return text;
}

// An array of the few that grew the most.
static struct growth *leads_of(const struct growth *growths)
{
	struct growth *leads = NULL;
	// Beside the function that grew, one that gained a hundredth as much is no lead. Nor is its stub.
	FOR_EACH(growth, growths)
		if (growth->amount > (leads ? leads->amount / 100 : 0) && arrlen(leads) < FUNCTIONS_BLAMED &&
		    !(leads && growth->function->after && code_function_is_stub(growth->function->after)))
			arrput(leads, *growth);
	return leads;
}

static char **paths_of(const struct region_pair *pair, const struct growth *growths, enum basis basis)
{
	SCOPED(array_free) struct growth *leads = leads_of(growths);
	char **paths = NULL;
	FOR_EACH(lead, leads) {
		SCOPED(free) char *name = abbreviated(lead->function->name);
		SCOPED(free) char *path = path_text(pair, lead->function, basis);
		if (path && lead->amount > fabs(growths->amount) / 100)
			arrput(paths, text_format("%s %s, +%s%s, called by %s", name,
						  lead->function->before ? "grew" : "is new",
						  show_value(lead->amount, "count").text, basis_words(basis), path));
	}
	return paths;
}

struct layout {
	enum basis basis;
	bool has_moves;
};

static struct short_text show_amount(double amount, struct layout layout, bool with_sign)
{
	struct short_text shown, size = layout.basis != BASIS_TOTAL && fabs(amount) < 100
						? show_value(fabs(amount), "count")
						: show_count(rint(fabs(amount)));
	snprintf(shown.text, sizeof shown.text, "%s%.90s",
		 amount < 0		   ? "-"
		 : amount > 0 && with_sign ? "+"
					   : "",
		 size.text);
	return shown;
}

static void add_growth(struct grid *grid, enum tone tone, const char *name, struct growth growth, struct layout layout,
		       const char *word)
{
	// What it took over is part of what the change is measured against.
	double base = growth.counts[0] + fmax(growth.moved, 0);
	ADD_ROW(grid, tone, name, show_amount(growth.counts[0], layout, false).text,
		show_amount(growth.counts[1], layout, false).text,
		layout.has_moves ? show_amount(growth.moved, layout, true).text : NULL,
		show_amount(growth.amount, layout, true).text,
		word ? word : show_change(growth.amount / base, BASIS_TOTAL).text);
}

struct growth_table growth_table(const struct region_pair *pair, enum code_event work, bool all)
{
	struct growth_table table = { .grid.indent = 2 };
	struct layout layout = { .basis = pair->functions ? pair_fair_basis(pair) : BASIS_TOTAL };
	SCOPED(array_free) struct growth *growths = growth_of(pair, work, layout.basis);
	size_t shown = functions_shown(arrlenu(growths), all);
	struct growth rest = { 0 };
	if (!growths || pair->follows_clock)
		return table;
	for (size_t i = 0; i < shown; i++)
		layout.has_moves |= growths[i].moved != 0;
	SCOPED(free) char *title = text_format("%s%s in", code_event_names[work], basis_suffixes[layout.basis]);
	SCOPED(free) char *others = text_format("%s others", show_count((double)(arrlenu(growths) - shown)).text);
	ADD_ROW(&table.grid, TONE_DIM, title, "old", "new", layout.has_moves ? "moved" : NULL, "difference", "change");
	for (size_t i = 0; i < shown; i++) {
		const struct function_change *function = growths[i].function;
		SCOPED(free) char *brief = all ? NULL : abbreviated(function->name);
		double amount = growths[i].amount;
		bool is_negligible = fabs(amount) <= NEGLIGIBLE_CHANGE * growths[i].counts[0];
		add_growth(&table.grid,
			   is_negligible || pair->after->calls == 0 ? TONE_DIM
			   : amount > 0				    ? TONE_BAD
								    : TONE_GOOD,
			   brief ? brief : function->name, growths[i], layout,
			   !function->before || !function->after ? function_status(function)
			   : amount == 0			 ? "moved"
								 : NULL);
	}
	for (size_t i = shown; i < arrlenu(growths); i++) {
		rest.counts[0] += growths[i].counts[0];
		rest.counts[1] += growths[i].counts[1];
		rest.moved += growths[i].moved;
		rest.amount += growths[i].amount;
	}
	if (shown < arrlenu(growths))
		add_growth(&table.grid, TONE_DIM, others, rest, layout, "");
	table.paths = paths_of(pair, growths, layout.basis);
	return table;
}

static char *blame_growth(const struct gate_result *gate, enum code_event work)
{
	// A function that only ran more often has not grown.
	enum basis basis = pair_fair_basis(&gate->pair);
	basis = basis == BASIS_TOTAL || gate->limit->basis == BASIS_PER_UNIT ? gate->limit->basis : basis;
	if (gate->pair.follows_clock)
		return NULL;
	SCOPED(array_free) struct growth *growths = growth_of(&gate->pair, work, basis);
	SCOPED(array_free) struct growth *leads = leads_of(growths);
	char *text = NULL;
	if (!leads)
		return NULL;
	FOR_EACH(lead, leads) {
		SCOPED(free) char *name = abbreviated(lead->function->name);
		text_append(&text, "%s%s (%s+%s%s)", text ? ", " : "it grew in ", name,
			    lead->function->before ? "" : "new, ", show_value(lead->amount, "count").text,
			    basis_words(basis));
	}
	SCOPED(free) char *first = abbreviated(leads->function->name);
	SCOPED(free) char *path = path_text(&gate->pair, leads->function, basis);
	if (path)
		text_append(&text, "; %s is called by %s", first, path);
	return text;
}

char *gate_blame(const struct gate_result *gate)
{
	enum code_event work = code_event_named(gate->event);
	enum basis basis = gate->limit->basis;
	if (gate->outcome != GATE_EXCEEDED || work == CODE_EVENT_COUNT || basis_is_of_one_call(basis))
		return NULL;
	if (gate->limit->relative)
		return blame_growth(gate, work);
	const struct code_function *costliest = gate->pair.after->functions;
	double total = 0;
	FOR_EACH(function, gate->pair.after->functions) {
		total += code_function_count(function, work);
		costliest = code_function_count(function, work) > code_function_count(costliest, work) ? function
												       : costliest;
	}
	if (!(total > 0))
		return NULL;
	SCOPED(free) char *name = abbreviated(costliest->name);
	return text_format("the most is in %s (%s)", name,
			   show_value(code_function_count(costliest, work) / total, "share").text);
}
