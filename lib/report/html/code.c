#include "report/html/code.h"

#include "base/text.h"
#include "profile/json_output.h"
#include "report/annotation/annotation.h"
#include "report/annotation/listing.h"
#include "report/annotation/selection.h"
#include "report/common/by_function.h"
#include "report/common/grid.h"
#include "report/html/values.h"

enum { FUNCTIONS_ALWAYS_KEPT = 10 };
// Below what a flame graph draws at first, so that zooming in finds more.
static const double least_share = 1e-4;
static const double least_share_in_brief = 0.05;

static bool is_notable(const struct code_function *function, const double totals[CODE_EVENT_COUNT], double share)
{
	bool notable = function->inclusive >= share * totals[CODE_INSTRUCTIONS];
	for (enum code_event event = 0; event < CODE_EVENT_COUNT; event++)
		notable |= totals[event] > 0 && code_function_count(function, event) >= share * totals[event];
	return notable;
}

// `numbers` has each function's place on the page from 1, or 0 if it is left out.
static json_t *json_from_function(const struct code_function *function, const double totals[CODE_EVENT_COUNT],
				  const size_t *numbers)
{
	json_t *counts = json_array(), *callers = json_array();
	for (enum code_event event = 0; event < CODE_EVENT_COUNT; event++)
		if (event == CODE_INSTRUCTIONS || totals[event] > 0)
			json_array_append_new(counts, json_from_number(code_function_count(function, event)));
	FOR_EACH(caller, function->callers) {
		const double values[] = { (double)numbers[caller->function] - 1, caller->calls, caller->inclusive };
		if (numbers[caller->function])
			json_array_append_new(callers, page_numbers(values, COUNT_OF(values)));
	}
	size_t left_out = arrlenu(function->callers) - json_array_size(callers);
	return json_pack("{sososo sososo sI}", "name", page_text(function->name), "file",
			 page_text(function->file ? path_base(function->file) : ""), "counts", counts, "inclusive",
			 json_from_number(function->inclusive), "calls", json_from_number(function->calls), "callers",
			 callers, "otherCallers", (json_int_t)left_out);
}

static json_t *json_from_functions(const struct region_result *region, double share)
{
	size_t count = arrlenu(region->functions), kept = 0;
	SCOPED(free) size_t *numbers = allocate(count, sizeof *numbers);
	json_t *events = json_array(), *sums = json_array(), *functions = json_array();
	double totals[CODE_EVENT_COUNT];
	for (enum code_event event = 0; event < CODE_EVENT_COUNT; event++) {
		totals[event] = code_functions_total(region->functions, event);
		if (event == CODE_INSTRUCTIONS || totals[event] > 0) {
			json_array_append_new(events, page_text(code_event_names[event]));
			json_array_append_new(sums, json_from_number(totals[event]));
		}
	}
	for (size_t i = 0; i < count; i++)
		if (i < FUNCTIONS_ALWAYS_KEPT || is_notable(&region->functions[i], totals, share))
			numbers[i] = ++kept;
	for (size_t i = 0; i < count; i++)
		if (numbers[i])
			json_array_append_new(functions, json_from_function(&region->functions[i], totals, numbers));
	return json_pack("{sososo sIsb}", "events", events, "totals", sums, "functions", functions, "others",
			 (json_int_t)(count - kept), "areCallersMissing", region->callers_are_missing);
}

static json_t *json_from_contexts(const struct region_result *region)
{
	const struct code_context *contexts = region->contexts;
	size_t count = arrlenu(contexts);
	SCOPED(free) double *inclusive = allocate(count, sizeof *inclusive);
	SCOPED(free) size_t *frame_numbers = allocate(count, sizeof *frame_numbers); // From 1, as are those of names.
	SCOPED(free) size_t *name_numbers = allocate(arrlenu(region->functions), sizeof *name_numbers);
	json_t *names = json_array(), *frames = json_array();
	double total = 0;
	for (size_t i = count; i--;) {
		inclusive[i] += contexts[i].instructions;
		*(contexts[i].parent == NO_CONTEXT ? &total : &inclusive[contexts[i].parent]) += inclusive[i];
	}
	for (size_t i = 0; i < count; i++) {
		size_t *name = &name_numbers[contexts[i].function];
		size_t parent = contexts[i].parent == NO_CONTEXT ? 0 : frame_numbers[contexts[i].parent];
		if (inclusive[i] < least_share * total)
			continue;
		if (!*name) {
			json_array_append_new(names, page_text(region->functions[contexts[i].function].name));
			*name = json_array_size(names);
		}
		const double frame[] = { (double)parent, (double)*name - 1, inclusive[i], contexts[i].instructions };
		json_array_append_new(frames, page_numbers(frame, COUNT_OF(frame)));
		frame_numbers[i] = json_array_size(frames);
	}
	return json_pack("{sosososo}", "names", names, "frames", frames, "total", json_from_number(total), "note",
			 page_text(region->contexts_are_cut ? CUT_CONTEXTS_NOTE : NULL));
}

static json_t *json_from_listing(const struct profile *profile, const struct region_result *region)
{
	SCOPED(annotation_destroy) struct annotation *annotation = NULL;
	SCOPED(error_free)
	struct error *err =
		annotation_create(profile, (struct annotation_request){ .region = region->name }, &annotation);
	if (err)
		return json_pack("{sos[]}", "text", page_text(err->message), "functions");
	SCOPED(free) char *text = NULL;
	size_t size = 0;
	struct style style = { .color = true };
	FILE *memory = open_memstream(&text, &size);
	if (!memory)
		return json_null();
	FOR_EACH(warning, annotation->warnings)
		write_paragraph(*warning, 0, TONE_WARNING, style, memory);
	write_listing(annotation, style, memory);
	fclose(memory);
	json_t *names = json_array();
	for (size_t i = 0; i < excerpts_shown(annotation, style); i++)
		json_array_append_new(names, page_text(annotation->excerpts[i].function->name));
	return json_pack("{soso}", "text", json_from_text(text), "functions", names);
}

void page_add_code(json_t *object, const struct report *report, const struct region_result *region, bool in_full)
{
	double share = report->lists_all ? 0 : in_full ? least_share : least_share_in_brief;
	json_object_set_new(object, "code", json_from_functions(region, share));
	if (in_full)
		json_object_set_new(object, "listing", json_from_listing(report->profile, region));
	if (in_full && region->contexts)
		json_object_set_new(object, "contexts", json_from_contexts(region));
}
