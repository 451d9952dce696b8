#include "report/export/json.h"

#include "base/text.h"
#include "metric/derived.h"
#include "metric/models.h"
#include "metric/topdown.h"
#include "profile/caches.h"
#include "profile/fields.h"
#include "profile/json_output.h"
#include "profile/schema.h"
#include "profile/write.h"
#include "report/common/function_changes.h"
#include "report/common/numbers.h"
#include "report/common/remarks.h"

enum { LONGEST_PATH = 8 };

static json_t *json_from_breakdown(const struct breakdown *breakdown)
{
	json_t *shares = json_object();
	for (size_t node = 0; node < NODE_COUNT; node++)
		if (!isnan(breakdown->shares[node]))
			json_set_named(shares, topdown_nodes[node].key, json_from_number(breakdown->shares[node]));
	SCOPED(free) char *absence = breakdown_absence(breakdown);
	return json_pack(
		"{sososbsoso}", "shares", shares, "bottleneck",
		json_from_text(breakdown->bottleneck < NODE_COUNT ? topdown_nodes[breakdown->bottleneck].key : NULL),
		"too_short", breakdown->too_short, "marks", json_from_marks(breakdown->marks), "reason",
		json_from_text(absence));
}

static void add_off_cpu(struct time_off_cpu off, json_t *object)
{
	json_set_named(object, "off_cpu", json_from_number(off.total));
	json_from_fields(object, off_cpu_fields, &off.parts);
}

static void add_ratios(const struct profile *profile, const struct region_result *region, json_t *object)
{
	json_t *metrics = json_object();
	SCOPED(array_free) struct derived *all = derived_of(profile, region);
	FOR_EACH(derived, all)
		json_set_named(metrics, derived->key,
			       json_pack("{soso}", "value", json_from_number(derived->value), "marks",
					 json_from_marks(derived->marks)));
	json_set_named(object, "metrics", metrics);
	add_off_cpu(region_off_cpu(profile, region), object);
	for (size_t i = 0; !isnan(region->units) && i < arrlenu(profile->events); i++) {
		SCOPED(free) char *key = text_as_utf8(profile->events[i].key);
		json_set_named(json_object_get(json_object_get(object, "events"), key), "per_unit",
			       json_from_number(cost_per_unit(region, i)));
	}
}

static void add_derived(const struct profile *profile, const struct region_result *region, json_t *object)
{
	struct breakdown breakdown;
	add_ratios(profile, region, object);
	for (size_t i = 0; i < arrlenu(region->groups); i++)
		add_ratios(profile, &region->groups[i], json_array_get(json_object_get(object, "groups"), i));
	for (size_t i = 0; i < arrlenu(region->slowest); i++)
		add_off_cpu(call_off_cpu(profile, region->slowest[i].totals, region->slowest[i].off_cpu),
			    json_array_get(json_object_get(object, "slowest"), i));
	if (profile->ranks > 1)
		json_set_named(object, "imbalance",
			       json_from_number(region->figures->rank_max * profile->ranks / region->figures->total));
	if (any_breakdown_of(profile, region, &breakdown))
		json_set_named(object, breakdown.is_simulated ? "simulated_topdown" : "topdown",
			       json_from_breakdown(&breakdown));
}

static const char *const change_keys[] = { "old", "new", "change", "low", "high", "p", "tolerance" };
#define CHANGE_VALUES(change)                                                                                          \
	{                                                                                                              \
		(change)->before, (change)->after, (change)->estimate, (change)->low, (change)->high, (change)->p,     \
			(change)->tolerance                                                                            \
	}

static json_t *with_change(json_t *object, const struct change *change)
{
	const double values[] = CHANGE_VALUES(change);
	for (size_t i = 0; i < COUNT_OF(values); i++)
		json_object_set_new_nocheck(object, change_keys[i], json_from_number(values[i]));
	json_object_set_new_nocheck(object, "face_value", json_boolean(change->at_face_value));
	return object;
}

// Written directly: building an object for each of 100,000 rows would take longer than comparing them.
static void write_row(const struct change_row *row, FILE *stream)
{
	const double values[] = CHANGE_VALUES(&row->change);
	json_print_text("\"event\": ", row->event, stream);
	json_print_text(", \"unit\": ", row->unit, stream);
	json_print_text(", \"basis\": ", basis_names[row->basis], stream);
	json_print_text(", \"verdict\": ", verdict_names[row->verdict], stream);
	for (size_t i = 0; i < COUNT_OF(values); i++) {
		fprintf(stream, ", \"%s\": ", change_keys[i]);
		json_print_number("", values[i], stream);
	}
	json_print_number(", \"runs_needed\": ", row->runs_needed, stream);
	fprintf(stream, ", \"face_value\": %s, \"marks\": %s", row->change.at_face_value ? "true" : "false",
		row->marks ? "" : "[]");
	if (row->marks)
		json_print_value("", json_from_marks(row->marks), stream);
}

static void write_sides(const char *key, const double counts[2], FILE *stream)
{
	fprintf(stream, ", \"%s\": ", key);
	json_print_number("{\"old\": ", counts[0], stream);
	json_print_number(", \"new\": ", counts[1], stream);
	fputc('}', stream);
}

static void write_function(const struct region_pair *pair, const struct function_change *function, double moved,
			   enum code_event end, FILE *stream)
{
	const char *file = (function->after ? function->after : function->before)->file;
	json_print_text("\"name\": ", function->name, stream);
	json_print_text(", \"old_name\": ", function->before ? function->before->name : NULL, stream);
	json_print_text(", \"file\": ", file, stream);
	json_print_text(", \"status\": ", function_status(function), stream);
	for (enum code_event work = 0; work < end; work++)
		write_sides(code_event_keys[work], function->counts[work], stream);
	if (isnan(function->calls[0]))
		return;
	SCOPED(array_free) const struct function_change **path = growth_path(pair, function, BASIS_TOTAL, LONGEST_PATH);
	write_sides("calls", function->calls, stream);
	write_sides("inclusive", function->inclusive, stream);
	json_print_number(", \"moved\": ", moved, stream);
	fputs(", \"called_by\": [", stream);
	for (size_t i = 0; i < arrlenu(path); i++)
		json_print_text(i ? ", " : "", path[i]->name, stream);
	fputc(']', stream);
}

// Each that changed in any count, once: by its change in instructions, and then those with none.
static void write_functions(const struct region_pair *pair, FILE *stream)
{
	enum code_event end = pair_is_simulated(pair) ? CODE_EVENT_COUNT : CODE_FIRST_SIMULATED;
	size_t written = 0;
	fputs(", \"functions\": [", stream);
	for (enum code_event work = 0; work < end; work++) {
		SCOPED(array_free) struct growth *growths = growth_of(pair, work, BASIS_TOTAL);
		FOR_EACH(growth, growths) {
			bool is_written = false;
			for (enum code_event earlier = 0; earlier < work; earlier++)
				is_written |=
					growth->function->counts[earlier][0] != growth->function->counts[earlier][1];
			if (is_written)
				continue;
			fputs(written++ ? ",\n   {" : "\n   {", stream);
			write_function(pair, growth->function, work == CODE_INSTRUCTIONS ? growth->moved : 0, end,
				       stream);
			fputc('}', stream);
		}
	}
	fputc(']', stream);
}

static void write_rows(const struct region_pair *pair, FILE *stream)
{
	json_print_text(", \"status\": ", pair->rows ? "paired" : pair_absence(pair), stream);
	fputs(", \"rows\": [", stream);
	FOR_EACH(row, pair->rows) {
		fputs(row == pair->rows ? "{" : ", {", stream);
		write_row(row, stream);
		fputc('}', stream);
	}
	fputc(']', stream);
}

static void write_groups(const struct region_pair *pair, FILE *stream)
{
	json_print_text(", \"by\": ", pair->after->by, stream);
	fputs(", \"groups\": [", stream);
	FOR_EACH(group, pair->groups) {
		json_print_value(group == pair->groups ? "\n   {\"key\": " : ",\n   {\"key\": ",
				 json_from_bytes(group->name), stream);
		write_rows(group, stream);
		fputc('}', stream);
	}
	fputc(']', stream);
}

static void write_pair(const struct region_pair *pair, bool is_first, FILE *stream)
{
	fputs(is_first ? "\n  {" : ",\n  {", stream);
	json_print_text("\"name\": ", pair->name, stream);
	json_print_text(", \"old_name\": ", pair->before ? pair->before->name : NULL, stream);
	write_rows(pair, stream);
	if (pair->groups)
		write_groups(pair, stream);
	if (pair->functions)
		write_functions(pair, stream);
	fputc('}', stream);
}

static void write_sampled(const struct region_pair *functions, FILE *stream)
{
	fputs(" \"sampled_functions\": [", stream);
	FOR_EACH(function, functions) {
		json_print_text(function == functions ? "\n  {\"name\": " : ",\n  {\"name\": ", function->name, stream);
		write_rows(function, stream);
		fputc('}', stream);
	}
	fputs("],\n", stream);
}

static json_t *json_from_gates(const struct gate_result *gates)
{
	json_t *list = json_array();
	FOR_EACH(gate, gates) {
		SCOPED(free) char *message = gate_describe(gate);
		json_t *object = json_pack("{sosososs sb so}", "limit", json_from_text(gate->limit->text), "region",
					   json_from_text(gate->region), "event", json_from_text(gate->event),
					   "outcome", gate_outcome_names[gate->outcome], "failed", gate_failed(gate),
					   "message", json_from_text(message));
		json_object_set_new(object, "doubtful", json_boolean(gate_is_doubtful(gate)));
		if (gate->key)
			json_object_set_new(object, "key", json_from_bytes(gate->key));
		json_array_append_new(list, with_change(object, &gate->change));
	}
	return list;
}

static json_t *json_from_side(const struct profile *profile)
{
	json_t *side = json_from_fields(json_object(), run_fields, profile);
	json_object_set_new(side, "machine", json_from_fields(json_object(), machine_fields, profile));
	if (profile->caches.line)
		json_object_set_new(side, "caches", json_from_caches(&profile->caches));
	return side;
}

static void write_comparison(const struct report *report, FILE *stream)
{
	const struct comparison *comparison = report->comparison;
	json_t *warnings = json_array();
	FOR_EACH(warning, comparison->warnings)
		json_array_append_new(warnings, json_from_text(*warning));
	json_auto_t *head = json_pack("{sssi soso sfsI soso}", "format", COMPARISON_FORMAT, "version", 1, "old",
				      json_from_side(comparison->before), "new", json_from_side(comparison->after),
				      "confidence", FAMILY_CONFIDENCE, "tests", (json_int_t)comparison->family,
				      "warnings", warnings, "gates", json_from_gates(report->gates));
	if (comparison->group_family)
		json_object_set_new(head, "group_tests", json_integer((json_int_t)comparison->group_family));
	json_write_head(head, stream);
	if (comparison->sampled)
		write_sampled(comparison->sampled, stream);
	json_begin_regions(stream);
	FOR_EACH(pair, comparison->pairs)
		write_pair(pair, pair == comparison->pairs, stream);
	json_write_end(stream);
}

void write_json(const struct report *report, FILE *stream)
{
	if (report->comparison)
		write_comparison(report, stream);
	else
		profile_write_json(report->profile, add_derived, stream);
}
