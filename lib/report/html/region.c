#include "report/html/region.h"

#include "base/text.h"
#include "metric/derived.h"
#include "metric/models.h"
#include "metric/topdown.h"
#include "profile/json_output.h"
#include "profile/spelling.h"
#include "report/common/function_changes.h"
#include "report/common/grid.h"
#include "report/common/group_changes.h"
#include "report/common/groups.h"
#include "report/common/numbers.h"
#include "report/common/remarks.h"
#include "report/common/spread.h"
#include "report/common/stories.h"
#include "report/html/values.h"

#include <float.h>

enum { MOST_GROWTHS = 30 };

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

static json_t *json_from_statistics(const struct figure *figure)
{
	const double values[] = { figure->total, figure->self, figure->min,  figure->p50,
				  figure->p99,	 figure->max,  figure->marks };
	return page_numbers(values, COUNT_OF(values));
}

static json_t *json_from_figure(const struct figure *figure, const struct figure *old)
{
	json_t *list = json_from_statistics(figure);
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
	if (region->inlined_copies > 0)
		arrput(facts, text_format("%s inlined cop%s", show_count(region->inlined_copies).text,
					  region->inlined_copies == 1 ? "y" : "ies"));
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
	if (region_is_benchmark(region))
		json_object_set_new(object, "iterations", json_from_number(rint(region->iterations)));
	else if (!isnan(region->units))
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

// With whole names, which the page shortens itself.
static json_t *json_from_growths(const struct region_pair *pair, enum code_event work, bool all)
{
	struct growth_table table = growth_table(pair, work, true);
	SCOPED(strings_free) char **lines = table.paths;
	if (!table.grid.rows)
		return NULL;
	size_t count = arrlenu(table.grid.rows) - 1;
	json_t *rows = json_from_grid(table.grid);
	if (!all && count > MOST_GROWTHS) {
		arrput(lines, text_format("%s more changed less; -V keeps all.",
					  show_count((double)(count - MOST_GROWTHS)).text));
		for (size_t i = count; i > MOST_GROWTHS; i--)
			json_array_remove(rows, i);
	}
	return json_pack("{soso}", "grid", rows, "paths", page_texts(lines));
}

// By the events of the new side.
static json_t *json_from_old_side(const struct report *report, const struct region_result *region)
{
	json_t *figures = json_array();
	for (size_t i = 0; i < arrlenu(report->profile->events); i++) {
		ptrdiff_t old = event_is_shown(report->profile, i) ? comparison_old_event(report->comparison, i) : -1;
		json_array_append_new(figures, old < 0 ? json_null() : json_from_statistics(&region->figures[old]));
	}
	return json_pack("{sososo}", "calls", json_from_number(region->calls), "outermost",
			 json_from_number(region->outermost), "figures", figures);
}

static json_t *json_from_pair_remarks(const struct report *report, const struct region_pair *pair)
{
	SCOPED(strings_free) char **remarks = pair->groups ? group_change_remarks(pair, true, 0) : NULL;
	SCOPED(strings_free)
	char **old = pair->before ? region_remarks(report->comparison->before, pair->before) : NULL;
	FOR_EACH(remark, old)
		arrput(remarks, text_format("old: %s", *remark));
	return page_texts(remarks);
}

json_t *page_pair(const struct report *report, const struct region_pair *pair)
{
	json_t *rows = json_array(), *growths = json_array();
	FOR_EACH(row, pair->rows)
		if (!row->repeats_other)
			json_array_append_new(rows, json_from_row(row));
	for (enum code_event work = 0; pair->functions && work < CODE_EVENT_COUNT; work++) {
		json_t *growth = growth_is_shown(work) || report->lists_all
					 ? json_from_growths(pair, work, report->lists_all)
					 : NULL;
		if (growth)
			json_array_append_new(growths, growth);
	}
	json_t *object = json_pack("{sososo}", "name", page_text(pair->name), "absence", page_text(pair_absence(pair)),
				   "rows", rows);
	set_unless_empty(object, "growths", growths);
	set_unless_empty(object, "remarks", json_from_pair_remarks(report, pair));
	if (pair->before && pair->before->status == STATUS_MEASURED)
		json_object_set_new(object, "old", json_from_old_side(report, pair->before));
	return object;
}
