#include "report/common/by_function.h"

#include "base/text.h"
#include "binary/spelling.h"
#include "profile/caches.h"
#include "profile/jit_names.h"
#include "report/common/numbers.h"

enum { FUNCTIONS_SHOWN = 5, OUTER_FUNCTIONS_SHOWN = 3, CALLERS_SHOWN = 2, LONGEST_FULL_NAME = 40 };

// Only a group that follows a word: Rust's <T as Trait>::f and C++'s (anonymous namespace) are part of the name.
static char *without_groups(const char *name, char opening)
{
	char *text = text_copy("");
	const char *rest = name;
	for (const char *at = name; *at; at++) {
		bool follows_word = at > name && (text_is_word_character(at[-1]) || at[-1] == '>');
		const char *after = *at == opening && follows_word ? spelling_skip_group(at) : NULL;
		if (!after || after - at <= (ptrdiff_t)strlen("<..>") || after[-1] != (opening == '<' ? '>' : ')'))
			continue;
		text_append(&text, "%.*s..", (int)(at + 1 - rest), rest);
		at = rest = after - 1;
	}
	text_append(&text, "%s", rest);
	return text;
}

char *abbreviated(const char *name)
{
	SCOPED(free) char *text = strlen(name) > LONGEST_FULL_NAME ? without_groups(name, '<') : text_copy(name);
	return strlen(text) > LONGEST_FULL_NAME ? without_groups(text, '(') : TAKE(text);
}

// A row for "1 other" would take the room of that one.
size_t functions_shown(size_t count, bool all)
{
	return all || count <= FUNCTIONS_SHOWN + 1 ? count : FUNCTIONS_SHOWN;
}

static void add_function(struct grid *grid, enum tone tone, const struct code_function *function, double total,
			 bool has_steps)
{
	ADD_ROW(grid, tone, function->name, show_count(function->instructions).text,
		show_value(function->instructions / total, "share").text,
		has_steps ? show_count(function->rep_steps).text : NULL,
		function->file ? path_base(function->file) : "");
}

static struct grid own_grid(const struct region_result *region, bool all)
{
	const struct code_function *functions = region->functions;
	size_t shown = functions_shown(arrlenu(functions), all);
	double total = code_functions_total(functions, CODE_INSTRUCTIONS);
	bool has_steps = false;
	FOR_EACH(function, functions)
		has_steps |= function->rep_steps > 0;
	struct grid grid = { .indent = 2, .essential = 3, .left = has_steps ? 1 << 4 : 1 << 3 };
	if (!functions)
		return grid;
	SCOPED(free) char *others = text_format("%s others", show_count((double)(arrlenu(functions) - shown)).text);
	struct code_function rest = { .name = others };
	ADD_ROW(&grid, TONE_DIM, "function", "instructions", "share", has_steps ? "rep-steps" : NULL, "file");
	for (size_t i = 0; i < arrlenu(functions); i++) {
		struct code_function function = functions[i];
		SCOPED(free) char *brief = all || i >= shown ? NULL : abbreviated(function.name);
		function.name = brief ? brief : function.name;
		if (i < shown)
			add_function(&grid, TONE_PLAIN, &function, total, has_steps);
		rest.instructions += i < shown ? 0 : functions[i].instructions;
		rest.rep_steps += i < shown ? 0 : functions[i].rep_steps;
	}
	if (shown < arrlenu(functions))
		add_function(&grid, TONE_DIM, &rest, total, has_steps);
	return grid;
}

struct ranked {
	double cost;
	const struct code_function *function;
};

static int compare_ranked(const void *left, const void *right)
{
	const struct ranked *a = left, *b = right;
	return a->cost != b->cost ? ORDER(b->cost, a->cost) : ORDER(a->function, b->function);
}

struct short_text show_inclusive(const struct region_result *region, double inclusive)
{
	struct short_text shown;
	snprintf(shown.text, sizeof shown.text, "%s%.90s", region->callers_are_missing ? ">" : "",
		 show_count(inclusive).text);
	return shown;
}

static char *caller_names(const struct code_function *functions, const struct code_function *function, bool all)
{
	char *text = text_copy("");
	size_t count = arrlenu(function->callers), shown = all ? count : LESSER(count, (size_t)CALLERS_SHOWN);
	for (size_t i = 0; i < shown; i++) {
		SCOPED(free) char *name = abbreviated(functions[function->callers[i].function].name);
		text_append(&text, "%s%s", i ? ", " : "", name);
	}
	if (shown < count)
		text_append(&text, " and %zu more", count - shown);
	return text;
}

// Those of the table of own counts, and a few more with the largest inclusive costs. One that passes nearly all of its
// cost on to one callee, as _start does, tells nothing.
static struct ranked *rank_by_inclusive(const struct code_function *functions, bool all)
{
	static const double nearly_all = 0.9;
	struct ranked *ranks = NULL;
	size_t kept = 0, outer = 0, own = functions_shown(arrlenu(functions), all);
	SCOPED(free) bool *passes_on = allocate(arrlenu(functions), sizeof *passes_on);
	FOR_EACH(function, functions) {
		arrput(ranks, ((struct ranked){ function->inclusive, function }));
		FOR_EACH(caller, function->callers)
			passes_on[caller->function] |=
				caller->inclusive > nearly_all * functions[caller->function].inclusive;
	}
	SORT(ranks, compare_ranked);
	for (size_t i = 0; i < arrlenu(ranks); i++) {
		size_t index = (size_t)(ranks[i].function - functions);
		if (index < own || (!passes_on[index] && outer++ < OUTER_FUNCTIONS_SHOWN))
			ranks[kept++] = ranks[i];
	}
	TRUNCATE(ranks, kept);
	return ranks;
}

static struct grid call_grid(const struct region_result *region, bool all)
{
	const struct code_function *functions = region->functions;
	struct grid grid = { .indent = 2, .essential = 5, .left = 1 << 4 };
	if (!code_functions_have_graph(functions) || (arrlen(functions) == 1 && !functions->callers))
		return grid;
	double total = code_functions_total(functions, CODE_INSTRUCTIONS);
	SCOPED(array_free) struct ranked *ranks = rank_by_inclusive(functions, all);
	ADD_ROW(&grid, TONE_DIM, "with callees", "inclusive", "share", "calls", "called by");
	FOR_EACH(rank, ranks) {
		const struct code_function *function = rank->function;
		SCOPED(free) char *name = all ? text_copy(function->name) : abbreviated(function->name);
		SCOPED(free) char *callers = caller_names(functions, function, all);
		ADD_ROW(&grid, TONE_PLAIN, name, show_inclusive(region, function->inclusive).text,
			show_value(function->inclusive / total, "share").text, show_count(function->calls).text,
			callers);
	}
	return grid;
}

const char *const miss_titles[SIM_EVENT_COUNT] = {
	[SIM_L1I_MISSES] = "L1i", [SIM_L1D_MISSES] = "L1d", [SIM_LL_MISSES] = "LL", [SIM_BRANCH_MISSES] = "branch"
};

void add_miss_titles(struct grid *grid, const char *corner)
{
	ADD_ROW(grid, TONE_DIM, corner, code_event_names[CODE_SIM_CYCLES], "share");
	for (enum simulated_event event = 0; event < SIM_EVENT_COUNT; event++)
		if (miss_titles[event])
			grid_cell(grid, miss_titles[event]);
}

void add_miss_row(struct grid *grid, enum tone tone, const char *name, const double counts[SIM_EVENT_COUNT],
		  double cycles)
{
	ADD_ROW(grid, tone, name, show_value(counts[SIM_CYCLES], "count").text,
		show_value(counts[SIM_CYCLES] / cycles, "share").text);
	for (enum simulated_event event = 0; event < SIM_EVENT_COUNT; event++)
		if (miss_titles[event])
			grid_cell(grid, show_value(counts[event], "count").text);
}

static struct grid miss_grid(const struct region_result *region, bool all)
{
	struct grid grid = { .indent = 2 };
	SCOPED(array_free) struct ranked *ranks = NULL;
	double cycles = code_functions_total(region->functions, CODE_SIM_CYCLES), rest[SIM_EVENT_COUNT] = { 0 };
	if (!(cycles > 0))
		return grid;
	FOR_EACH(function, region->functions)
		arrput(ranks, ((struct ranked){ function->simulated[SIM_CYCLES], function }));
	SORT(ranks, compare_ranked);
	size_t shown = functions_shown(arrlenu(ranks), all);
	add_miss_titles(&grid, "simulated misses in");
	for (size_t i = 0; i < arrlenu(ranks); i++) {
		const struct code_function *function = ranks[i].function;
		SCOPED(free) char *brief = all || i >= shown ? NULL : abbreviated(function->name);
		if (i < shown)
			add_miss_row(&grid, TONE_PLAIN, brief ? brief : function->name, function->simulated, cycles);
		for (size_t event = 0; i >= shown && event < SIM_EVENT_COUNT; event++)
			rest[event] += function->simulated[event];
	}
	SCOPED(free) char *others = text_format("%s others", show_count((double)(arrlenu(ranks) - shown)).text);
	if (shown < arrlenu(ranks))
		add_miss_row(&grid, TONE_DIM, others, rest, cycles);
	return grid;
}

const function_grid function_grids[FUNCTION_GRID_COUNT] = { own_grid, call_grid, miss_grid };

static bool has_code_without_map(const struct profile *profile)
{
	FOR_EACH(region, profile->regions)
		FOR_EACH(function, region->functions)
			if (!function->file && text_equal(function->name, COUNTED_WITHOUT_MAP))
				return true;
	return false;
}

char *counting_remark(const struct profile *profile)
{
	SCOPED(array_free) char **counted = NULL;
	SCOPED(array_free) char **distorted = NULL;
	FOR_EACH(event, profile->events) {
		bool is_distorted = false;
		FOR_EACH(region, profile->regions)
			is_distorted |= region->figures[event - profile->events].marks & MARK_DISTORTED;
		if (!event->hidden && (is_distorted || (event_is_translated(event) && !event_is_simulated(event))))
			arrput(*(is_distorted ? &distorted : &counted), event->key);
	}
	SCOPED(free) char *counted_names = strings_join(counted, ", ");
	SCOPED(free) char *distorted_names = strings_join(distorted, ", ");
	char *text = counted ? text_format("Counted in software: %s.", counted_names) : NULL;
	if (distorted)
		text_append(&text, "%sDistorted by %s: %s.", text ? " " : "", counted ? "it" : "the way of measuring",
			    distorted_names);
	SCOPED(free) char *caches = profile->caches.line ? caches_text(&profile->caches) : NULL;
	if (text && caches)
		text_append(&text, " The sim-* events are simulated, with --caches %s.", caches);
	if (text && has_code_without_map(profile))
		text_append(&text, " Some code was generated at run time. %s", PERF_MAP_ADVICE);
	return text;
}
