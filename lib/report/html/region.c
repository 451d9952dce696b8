#include "report/html/region.h"

#include "base/text.h"
#include "metric/derived.h"
#include "metric/models.h"
#include "metric/topdown.h"
#include "profile/json_output.h"
#include "profile/spelling.h"
#include "report/annotation/annotation.h"
#include "report/annotation/listing.h"
#include "report/annotation/selection.h"
#include "report/common/by_function.h"
#include "report/common/function_changes.h"
#include "report/common/grid.h"
#include "report/common/groups.h"
#include "report/common/numbers.h"
#include "report/common/remarks.h"
#include "report/common/spread.h"
#include "report/common/stories.h"
#include "report/html/values.h"

#include <float.h>

// Empties the grid.
static json_t *json_from_grid(struct grid grid)
{
	json_t *rows = json_array();
	FOR_EACH(row, grid.rows) {
		json_array_append_new(rows, json_pack("{siso}", "tone", row->tone, "cells", page_texts(row->cells)));
		strings_free(row->cells);
	}
	arrfree(grid.rows);
	return rows;
}

// Most regions have few of their lists, and thousands of empty ones add up.
static void set_unless_empty(json_t *object, const char *key, json_t *list)
{
	if (json_array_size(list))
		json_object_set_new_nocheck(object, key, list);
	else
		json_decref(list);
}

static json_t *json_from_figure(const struct figure *figure, const struct figure *old)
{
	const double values[] = { figure->total, figure->self, figure->min,  figure->p50,
				  figure->p99,	 figure->max,  figure->marks };
	json_t *list = page_numbers(values, COUNT_OF(values));
	struct spread spread = spread_of(figure, old, SPREAD_MOST_BINS);
	if (spread.bins)
		json_array_append_new(list,
				      json_pack("[oobo o]", json_from_number(spread.low), json_from_number(spread.high),
						spread.logarithmic, page_numbers(spread.counts[0], spread.bins),
						page_numbers(spread.counts[1], old ? spread.bins : 0)));
	return list;
}

static json_t *json_from_breakdown(const struct breakdown *breakdown)
{
	json_t *nodes = json_array();
	for (enum topdown_node node = 0; node < NODE_COUNT; node++)
		if (!isnan(breakdown->shares[node]))
			json_array_append_new(nodes, json_pack("{sssisosb}", "title", topdown_nodes[node].title,
							       "level", topdown_nodes[node].level, "share",
							       json_from_number(breakdown->shares[node]), "bottleneck",
							       node == breakdown->bottleneck));
	SCOPED(free) char *absence = breakdown_absence(breakdown);
	return json_pack("{sosbsosisbso}", "nodes", nodes, "isSimulated", breakdown->is_simulated, "advice",
			 page_text(breakdown->advice), "marks", breakdown->marks, "tooShort", breakdown->too_short,
			 "absence", page_text(absence));
}

static json_t *json_from_threads(const struct region_result *region)
{
	json_t *list = json_array();
	FOR_EACH(thread, region->threads) {
		SCOPED(free) char *name = text_format("%.0f %s", thread->tid, thread->name ? thread->name : "");
		json_array_append_new(list, json_pack("{sososo}", "name", page_text(name), "calls",
						      json_from_number(thread->calls), "totals",
						      page_numbers(thread->totals, arrlenu(thread->totals))));
	}
	return list;
}

static void add_words(json_t *object, const struct profile *profile, const struct region_result *region)
{
	SCOPED(strings_free)
	char **facts = region->status == STATUS_MEASURED ? region_facts(profile, region, true) : NULL;
	SCOPED(strings_free) char **remarks = region_remarks(profile, region);
	const double counts[] = { region->unwound, region->unfinished, region->migrated, region->skipped };
	static const char *const words[] = { "unwound", "unfinished", "migrated", "skipped" };
	for (size_t i = 0; i < COUNT_OF(counts); i++)
		if (counts[i] > 0)
			arrput(remarks, text_format("%s %s", show_count(counts[i]).text, words[i]));
	char *per_unit = region->status == STATUS_MEASURED ? costs_per_unit(profile, region) : NULL;
	if (per_unit)
		arrput(facts, per_unit);
	set_unless_empty(object, "facts", page_texts(facts));
	set_unless_empty(object, "remarks", page_texts(remarks));
	if (region->status != STATUS_MEASURED)
		json_object_set_new(object, "absence",
				    page_text(region->skipped > 0 ? "no calls left" : status_words(region->status)));
}

static json_t *json_from_groups(const struct report *report, const struct region_result *region)
{
	SCOPED(array_free) const struct region_result **groups = groups_in_order(report, region);
	json_t *list = json_array();
	FOR_EACH(group, groups) {
		SCOPED(free) char *key = spell_for_people((*group)->name);
		json_t *object = page_region(report, *group, NULL);
		json_object_set_new(object, "name", page_text(key));
		json_array_append_new(list, object);
	}
	return list;
}

static json_t *json_from_slowest(const struct profile *profile, const struct region_result *region)
{
	json_t *list = json_array();
	FOR_EACH(call, region->slowest) {
		SCOPED(free) char *heading = story_heading(profile, call);
		SCOPED(strings_free) char **lines = story_lines(profile, call, true);
		json_array_append_new(list,
				      json_pack("{soso}", "heading", page_text(heading), "lines", page_texts(lines)));
	}
	return list;
}

// In a comparison, the groups are pairs of their own.
static void add_calls(json_t *object, const struct report *report, const struct region_result *region)
{
	if (region->groups && !report->comparison) {
		json_object_set_new(object, "by", page_text(region->by ? region->by : "key"));
		json_object_set_new(object, "groups", json_from_groups(report, region));
	}
	if (!isnan(region->units))
		json_object_set_new(
			object, "units",
			json_pack("[ob]", json_from_number(region->units), region->calls_without_units > 0));
	set_unless_empty(object, "slowest", json_from_slowest(report->profile, region));
}

json_t *page_region(const struct report *report, const struct region_result *region, const struct region_pair *pair)
{
	const struct profile *profile = report->profile;
	struct breakdown breakdown;
	json_t *figures = json_array();
	for (size_t i = 0; i < arrlenu(profile->events); i++) {
		ptrdiff_t old = pair && pair->before ? comparison_old_event(report->comparison, i) : -1;
		json_array_append_new(figures, event_is_shown(profile, i)
						       ? json_from_figure(&region->figures[i],
									  old < 0 ? NULL : &pair->before->figures[old])
						       : json_null());
	}
	const char *place = region->location		 ? region->location
			    : arrlen(region->files) == 1 ? path_base(*region->files)
							 : NULL;
	json_t *object = json_pack("{sososososo}", "name", page_text(region->name), "place", page_text(place), "calls",
				   json_from_number(region->calls), "outermost", json_from_number(region->outermost),
				   "figures", figures);
	add_words(object, profile, region);
	add_calls(object, report, region);
	set_unless_empty(object, "threads", json_from_threads(region));
	static const char *const grid_keys[FUNCTION_GRID_COUNT] = { "functions", "callGraph", "misses" };
	for (size_t i = 0; i < FUNCTION_GRID_COUNT; i++)
		set_unless_empty(object, grid_keys[i], json_from_grid(function_grids[i](region, report->lists_all)));
	if (any_breakdown_of(profile, region, &breakdown))
		json_object_set_new(object, "topdown", json_from_breakdown(&breakdown));
	return object;
}

static json_t *json_from_row(const struct change_row *row)
{
	const struct change *change = &row->change;
	double values[] = { change->before, change->after, change->estimate, change->low, change->high };
	for (size_t i = 0; i < COUNT_OF(values);
	     i++) // JSON has no infinity, and null would draw an open interval shut.
		values[i] = isinf(values[i]) ? copysign(FLT_MAX, values[i]) : values[i];
	SCOPED(free) char *title = row_title(row);
	return json_pack("[ooi sss o]", page_text(title), page_text(row->unit), row->marks, show_verdict(row).text,
			 show_change(change->estimate, row->basis).text, show_interval(change, row->basis).text,
			 page_numbers(values, COUNT_OF(values)));
}

json_t *page_pair(const struct region_pair *pair)
{
	json_t *rows = json_array(), *growths = json_array();
	FOR_EACH(row, pair->rows)
		if (!row->repeats_other)
			json_array_append_new(rows, json_from_row(row));
	for (enum code_event work = 0; pair->functions && work < CODE_EVENT_COUNT; work++) {
		struct growth_table table = growth_table(pair, work, false);
		SCOPED(strings_free) char **paths = table.paths;
		if (table.grid.rows)
			json_array_append_new(growths, json_pack("{soso}", "grid", json_from_grid(table.grid), "paths",
								 page_texts(paths)));
	}
	json_t *object = json_pack("{sososo}", "name", page_text(pair->name), "absence", page_text(pair_absence(pair)),
				   "rows", rows);
	set_unless_empty(object, "growths", growths);
	set_unless_empty(object, "oldNotes", page_texts(pair->before ? pair->before->notes : NULL));
	return object;
}

json_t *page_contexts(const struct region_result *region)
{
	static const double least_share = 1e-4; // Below what is drawn at first, so that zooming in finds more.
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

json_t *page_listing(const struct profile *profile, const struct region_result *region)
{
	SCOPED(annotation_destroy) struct annotation *annotation = NULL;
	SCOPED(error_free)
	struct error *err =
		annotation_create(profile, (struct annotation_request){ .region = region->name }, &annotation);
	if (err)
		return page_text(err->message);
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
	return json_from_text(text);
}
