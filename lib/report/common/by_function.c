#include "report/common/by_function.h"

#include "base/text.h"
#include "binary/spelling.h"
#include "profile/jit_names.h"
#include "report/common/numbers.h"

enum { FUNCTIONS_SHOWN = 5, FUNCTIONS_BLAMED = 3, LONGEST_FULL_NAME = 40 };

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
static size_t rows_shown(size_t count, bool all)
{
	return all || count <= FUNCTIONS_SHOWN + 1 ? count : FUNCTIONS_SHOWN;
}

static void add_row(struct grid *grid, enum tone tone, const char *const *cells, size_t count)
{
	grid_row(grid, tone);
	for (size_t i = 0; i < count; i++)
		if (cells[i])
			grid_cell(grid, cells[i]);
}

// A cell that is NULL is left out.
#define ADD_ROW(grid, tone, ...)                                                                                       \
	add_row(grid, tone, (const char *const[]){ __VA_ARGS__ }, COUNT_OF(((const char *const[]){ __VA_ARGS__ })))

static void add_function(struct grid *grid, enum tone tone, const struct code_function *function, double total,
			 bool has_steps)
{
	ADD_ROW(grid, tone, function->name, show_count(function->instructions).text,
		show_value(function->instructions / total, "share").text,
		has_steps ? show_count(function->rep_steps).text : NULL,
		function->file ? path_base(function->file) : "");
}

struct grid function_grid(const struct region_result *region, bool all)
{
	const struct code_function *functions = region->functions;
	size_t shown = rows_shown(arrlenu(functions), all);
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

const char *function_status(const struct function_change *function)
{
	return !function->before ? "new" : !function->after ? "vanished" : "paired";
}

static void add_growth(struct grid *grid, enum tone tone, const char *name, const double counts[2], const char *word)
{
	double amount = counts[1] - counts[0];
	SCOPED(free) char *difference = text_format("%s%s", amount > 0 ? "+" : "", show_count(amount).text);
	ADD_ROW(grid, tone, name, show_count(counts[0]).text, show_count(counts[1]).text, difference,
		word ? word : show_change(amount / counts[0], BASIS_TOTAL).text);
}

struct grid growth_grid(const struct region_pair *pair, enum code_event work, bool all)
{
	struct grid grid = { .indent = 2 };
	SCOPED(array_free) struct growth *growths = growth_of(pair, work, false);
	size_t shown = rows_shown(arrlenu(growths), all);
	double rest[2] = { 0, 0 };
	if (!growths)
		return grid;
	SCOPED(free) char *title = text_format("%s in", code_event_names[work]);
	SCOPED(free) char *others = text_format("%s others", show_count((double)(arrlenu(growths) - shown)).text);
	ADD_ROW(&grid, TONE_DIM, title, "old", "new", "difference", "change");
	for (size_t i = 0; i < arrlenu(growths); i++) {
		const struct function_change *function = growths[i].function;
		SCOPED(free) char *brief = all || i >= shown ? NULL : abbreviated(function->name);
		if (i < shown)
			add_growth(&grid, growths[i].amount > 0 ? TONE_BAD : TONE_GOOD, brief ? brief : function->name,
				   function->counts[work],
				   function->before && function->after ? NULL : function_status(function));
		for (size_t side = 0; i >= shown && side < 2; side++)
			rest[side] += function->counts[work][side];
	}
	if (shown < arrlenu(growths))
		add_growth(&grid, TONE_DIM, others, rest, "");
	return grid;
}

static char *blame_growth(const struct gate_result *gate, enum code_event work)
{
	bool per_call = gate->limit->basis == BASIS_PER_CALL;
	SCOPED(array_free) struct growth *growths = growth_of(&gate->pair, work, per_call);
	char *text = NULL;
	size_t named = 0;
	double most = 0;
	FOR_EACH(growth, growths) {
		most = fmax(most, growth->amount);
		// Beside the function that grew, one that gained a hundredth as much is no lead.
		if (growth->amount <= most / 100 || named == FUNCTIONS_BLAMED)
			continue;
		SCOPED(free) char *name = abbreviated(growth->function->name);
		text_append(&text, "%s%s (%s+%s%s)", named++ ? ", " : "it grew in ", name,
			    growth->function->before ? "" : "new, ", show_value(growth->amount, "count").text,
			    per_call ? " a call" : "");
	}
	return text;
}

char *gate_blame(const struct gate_result *gate)
{
	enum code_event work = code_event_named(gate->event);
	enum basis basis = gate->limit->basis;
	if (gate->outcome != GATE_EXCEEDED || work == CODE_EVENT_COUNT ||
	    (basis != BASIS_TOTAL && basis != BASIS_PER_CALL))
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
		if (!event->hidden && (is_distorted || event_is_translated(event)))
			arrput(*(is_distorted ? &distorted : &counted), event->key);
	}
	SCOPED(free) char *counted_names = strings_join(counted, ", ");
	SCOPED(free) char *distorted_names = strings_join(distorted, ", ");
	char *text = counted ? text_format("Counted in software: %s.", counted_names) : NULL;
	if (distorted)
		text_append(&text, "%sDistorted by %s: %s.", text ? " " : "", counted ? "it" : "the way of measuring",
			    distorted_names);
	if (text && has_code_without_map(profile))
		text_append(&text, " Some code was generated at run time. %s", PERF_MAP_ADVICE);
	return text;
}
