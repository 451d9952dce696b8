#include "report/annotation/calls.h"

#include "base/text.h"
#include "report/common/by_function.h"

static void add_call(struct grid *grid, const struct annotation *annotation, const char *relation, const char *name,
		     double calls, double inclusive)
{
	SCOPED(free) char *brief = abbreviated(name);
	SCOPED(free) char *title = text_format("%s %s", relation, brief);
	ADD_ROW(grid, TONE_PLAIN, title, show_count(calls).text, show_inclusive(annotation->region, inclusive).text,
		show_value(inclusive / annotation->instructions, "share").text);
}

// `calls` is an array.
static void add_calls(struct grid *grid, const struct annotation *annotation, const char *relation,
		      const struct call_edge *calls, bool all)
{
	size_t shown = functions_shown(arrlenu(calls), all);
	struct code_caller rest = { 0 };
	for (size_t i = 0; i < arrlenu(calls); i++) {
		const struct code_caller *counts = calls[i].counts;
		if (i < shown)
			add_call(grid, annotation, relation, calls[i].other->name, counts->calls, counts->inclusive);
		rest.calls += i < shown ? 0 : counts->calls;
		rest.inclusive += i < shown ? 0 : counts->inclusive;
	}
	SCOPED(free) char *others = text_format("%s others", show_count((double)(arrlenu(calls) - shown)).text);
	if (shown < arrlenu(calls))
		add_call(grid, annotation, relation, others, rest.calls, rest.inclusive);
}

void write_function_calls(const struct annotation *annotation, const struct code_function *function, struct style style,
			  FILE *stream)
{
	struct grid grid = { .indent = 2 };
	SCOPED(array_free) struct call_edge *callers = NULL;
	if (!function->callers && !calls_made_by(annotation, function))
		return;
	FOR_EACH(caller, function->callers)
		arrput(callers, ((struct call_edge){ &annotation->region->functions[caller->function], caller }));
	ADD_ROW(&grid, TONE_DIM, "", "calls", "inclusive", "share");
	add_call(&grid, annotation, "in", "all", function->calls, function->inclusive);
	add_calls(&grid, annotation, "called by", callers, style.verbose);
	add_calls(&grid, annotation, "calls", calls_made_by(annotation, function), style.verbose);
	grid_write(&grid, style, stream);
	fputc('\n', stream);
}
