#include "profile/slow_calls_json.h"

#include "profile/json_input.h"
#include "profile/json_output.h"
#include "profile/schema.h"
#include "profile/spelling.h"

static json_t *json_from_values(const struct shown_value *values)
{
	json_t *object = json_object();
	FOR_EACH(value, values)
		json_set_named(object, value->name, json_from_bytes(value->text));
	return object;
}

json_t *json_from_slow_call(const struct profile *profile, const struct slow_call *call)
{
	json_t *object = json_from_fields(json_object(), slow_call_fields, call), *events = json_object();
	json_t *stack = json_array(), *locations = json_array(), *inside = json_array();
	for (size_t i = 0; i < arrlenu(profile->events); i++)
		json_set_named(events, profile->events[i].key, json_from_number(call->totals[i]));
	FOR_EACH(entry, call->stack) {
		json_array_append_new(stack, json_from_text(entry->function));
		json_array_append_new(locations, json_from_text(entry->location));
	}
	FOR_EACH(inner, call->inside)
		json_array_append_new(inside, json_from_fields(json_object(), inner_fields, inner));
	json_object_set_new(object, "events", events);
	json_object_set_new(object, "marks", json_from_marks(call->marks));
	json_from_fields(object, off_cpu_fields, &call->off_cpu);
	json_object_set_new(object, "values", json_from_values(call->values));
	json_object_set_new(object, "stack", stack);
	json_object_set_new(object, "stack_lines", locations);
	json_object_set_new(object, "inside", inside);
	return object;
}

static struct error *read_totals(const struct profile *profile, const json_t *events, struct slow_call *call)
{
	FOR_EACH(event, profile->events) {
		const json_t *total = json_object_get(events, event->key);
		if (!json_is_absent(total) && !(json_to_number(total) >= 0))
			return field_type_error(event->key, "a number from 0 up");
		arrput(call->totals, json_to_number(total));
	}
	return json_is_object(events) ? NULL : field_type_error("events", "a set of numbers");
}

static struct error *read_values(json_t *values, struct slow_call *call)
{
	const char *name;
	json_t *text;
	if (!json_is_absent(values) && !json_is_object(values))
		return field_type_error("values", "a set of texts");
	json_object_foreach(values, name, text) {
		if (!json_is_string(text))
			return field_type_error("values", "a set of texts");
		arrput(call->values,
		       ((struct shown_value){ text_copy(name), bytes_from_spelling(json_string_value(text)) }));
	}
	return NULL;
}

static struct error *read_stack(const json_t *stack, const json_t *locations, struct slow_call *call)
{
	TRY(field_check_list("stack", stack));
	FOR_JSON_ITEMS(function, stack) {
		const char *location = json_string_value(json_array_get(locations, arrlenu(call->stack)));
		if (!json_is_string(function))
			return field_type_error("stack", "a list of text");
		arrput(call->stack,
		       ((struct stack_entry){ text_copy(json_string_value(function)), text_copy(location) }));
	}
	return NULL;
}

static struct error *read_inside(const json_t *list, struct slow_call *call)
{
	TRY(field_check_list("inside", list));
	FOR_JSON_ITEMS(object, list) {
		arrput(call->inside, ((struct inner_calls){ NULL, NAN, NAN }));
		TRY(fields_read(object, inner_fields, &arrlast(call->inside)));
		if (!arrlast(call->inside).name)
			return error_new("a region inside it has no \"name\"");
	}
	return NULL;
}

static struct error *read_call(const struct profile *profile, const json_t *object, struct slow_call *call)
{
	call->marks = json_to_marks(json_object_get(object, "marks"));
	TRY(fields_read(object, slow_call_fields, call));
	TRY(fields_read(object, off_cpu_fields, &call->off_cpu));
	TRY(read_totals(profile, json_object_get(object, "events"), call));
	TRY(read_values(json_object_get(object, "values"), call));
	TRY(read_stack(json_object_get(object, "stack"), json_object_get(object, "stack_lines"), call));
	return read_inside(json_object_get(object, "inside"), call);
}

struct error *slow_calls_read(const struct profile *profile, const json_t *list, struct region_result *region)
{
	static const struct slow_call unknown = {
		.number = NAN, .pid = NAN, .tid = NAN, .start = NAN, .off_cpu = { NAN, NAN, false }
	};
	TRY(field_check_list("slowest", list));
	FOR_JSON_ITEMS(object, list) {
		arrput(region->slowest, unknown);
		struct error *err = read_call(profile, object, &arrlast(region->slowest));
		if (err)
			return error_context(err, "slow call %zu", arrlenu(region->slowest));
	}
	return NULL;
}
