// Unknown keys are ignored and missing ones are unmeasured, so that profiles of earlier and later releases open.
#include "profile/read.h"

#include "base/file.h"
#include "base/text.h"
#include "profile/caches.h"
#include "profile/code_json.h"
#include "profile/fields.h"
#include "profile/json_input.h"
#include "profile/samples_json.h"
#include "profile/schema.h"
#include "profile/slow_calls_json.h"
#include "profile/spelling.h"
#include "profile/tree_json.h"

#include <errno.h>

// Every region, thread and node of the tree has room for every event, so a small file could ask for much memory.
enum { MOST_GIGABYTES = 1, MOST_EVENTS = 1000, MOST_FIGURES = 10 * 1000 * 1000 };

static size_t event_with_key(struct profile *profile, const char *key, const char *canonical)
{
	FOR_EACH(event, profile->events)
		if (text_equal(event->key, key))
			return (size_t)(event - profile->events);
	bool clock = text_equal(key, "time") || text_ends(key, "-clock");
	return profile_add_event(profile, (struct profile_event){ .key = (char *)key,
								  .canonical = (char *)(canonical ? canonical : key),
								  .unit = clock ? "ns" : "count" });
}

static bool is_count(double number)
{
	return number >= 0 && number < 0x1p64;
}

static struct error *read_figure(const json_t *object, struct figure *figure)
{
	const json_t *marks = json_object_get(object, "marks"), *buckets = json_object_get(object, "histogram");
	if (!json_is_object(object))
		return field_type_error("events", "a set of figures");
	TRY(fields_read(object, figure_fields, figure));
	if (!json_is_absent(buckets) && !json_is_array(buckets))
		return field_type_error("histogram", "a list of [value, count] pairs");
	figure->marks = json_to_marks(marks);
	FOR_JSON_ITEMS(pair, buckets) {
		double lowest = json_to_number(json_array_get(pair, 0)),
		       count = json_to_number(json_array_get(pair, 1));
		if (!is_count(lowest) || !is_count(count))
			return field_type_error("histogram", "a list of [value, count] pairs");
		histogram_add(&figure->histogram, (uint64_t)lowest, (uint64_t)count);
	}
	return NULL;
}

static struct error *read_threads(const struct profile *profile, const json_t *list, struct region_result *region)
{
	FOR_JSON_ITEMS(object, list) {
		struct thread_result *thread = region_add_thread(region);
		TRY(fields_read(object, thread_fields, thread));
		for (size_t i = 0; i < arrlenu(profile->events); i++) {
			const json_t *figure =
				json_object_get(json_object_get(object, "events"), profile->events[i].key);
			thread->totals[i] = json_number_at(figure, "total");
			thread->selves[i] = json_number_at(figure, "self");
		}
	}
	return NULL;
}

// What a region and a group both have. check_size has added the events.
static struct error *read_costs(struct profile *profile, const json_t *object, struct region_result *region)
{
	json_t *events = json_object_get(object, "events"), *figure;
	const char *key;
	if (!json_is_object(events))
		return field_type_error("events", "a set of figures");
	json_object_foreach(events, key, figure) {
		size_t event = event_with_key(profile, key, json_text_at(figure, "canonical"));
		TRY(read_figure(figure, &region->figures[event]));
	}
	TRY(fields_read(object, unit_fields, region));
	return fields_read(object, off_cpu_fields, &region->off_cpu);
}

static struct error *read_group(struct profile *profile, const json_t *object, struct region_result *region)
{
	if (!json_text_at(object, "key"))
		return field_type_error("key", "text");
	SCOPED(free) char *key = bytes_from_spelling(json_text_at(object, "key"));
	struct region_result *group = region_add_group(region, key);
	TRY(fields_read(object, group_fields, group));
	group->status = STATUS_MEASURED;
	group->outermost = group->calls;
	return read_costs(profile, object, group);
}

static struct error *read_groups(struct profile *profile, const json_t *list, struct region_result *region)
{
	TRY(field_check_list("groups", list));
	FOR_JSON_ITEMS(object, list) {
		size_t number = arrlenu(region->groups) + 1;
		struct error *err = read_group(profile, object, region);
		if (err)
			return error_context(err, "group %zu", number);
	}
	return NULL;
}

static struct error *read_region(struct profile *profile, const json_t *object)
{
	const char *name = json_text_at(object, "name"), *status = json_text_at(object, "status");
	if (!name)
		return error_new("it has no \"name\"");
	struct region_result *region = profile_add_region(profile, name);
	for (region->status = 0; !status || !text_equal(status, status_names[region->status]); region->status++)
		if (region->status + 1 == STATUS_COUNT)
			return field_type_error("status", "one that perforate writes");
	TRY(fields_read(object, region_fields, region));
	TRY(read_costs(profile, object, region));
	TRY(read_groups(profile, json_object_get(object, "groups"), region));
	TRY(slow_calls_read(profile, json_object_get(object, "slowest"), region));
	TRY(code_read_json(object, region));
	return read_threads(profile, json_object_get(object, "threads"), region);
}

static void replace_text(char **text, const json_t *value)
{
	if (!json_string_value(value))
		return;
	free(*text);
	*text = text_copy(json_string_value(value));
}

static struct error *check_event_count(const struct profile *profile)
{
	return arrlen(profile->events) > MOST_EVENTS
		       ? error_new("it has more than %d events, which is the limit", MOST_EVENTS)
		       : NULL;
}

static struct error *add_named_events(struct profile *profile, const json_t *object)
{
	json_t *events = json_object_get(object, "events"), *figure;
	const char *key;
	json_object_foreach(events, key, figure) {
		event_with_key(profile, key, json_text_at(figure, "canonical"));
		TRY(check_event_count(profile));
	}
	return NULL;
}

// Before any figure is made. It adds the events that only regions and groups name.
static struct error *check_size(struct profile *profile, const json_t *root)
{
	const json_t *regions = json_object_get(root, "regions");
	size_t rows = json_array_size(json_object_get(root, "tree"));
	TRY(check_event_count(profile));
	FOR_JSON_ITEMS(region, regions) {
		const json_t *groups = json_object_get(region, "groups");
		rows += 1 + json_array_size(json_object_get(region, "threads")) + json_array_size(groups) +
			json_array_size(json_object_get(region, "slowest"));
		TRY(add_named_events(profile, region));
		FOR_JSON_ITEMS(group, groups)
			TRY(add_named_events(profile, group));
	}
	if (rows * arrlenu(profile->events) > MOST_FIGURES)
		return error_new(
			"it has %zu events for each of %zu regions, threads and nodes, and the limit is %d figures",
			arrlenu(profile->events), rows, MOST_FIGURES);
	return NULL;
}

static struct error *read_events(struct profile *profile, const json_t *list)
{
	event_with_key(profile, "time", NULL);
	FOR_JSON_ITEMS(object, list) {
		const char *key = json_text_at(object, "name");
		if (!key)
			return error_new("an event has no \"name\"");
		size_t at = event_with_key(profile, key, json_text_at(object, "canonical"));
		struct profile_event *event = &profile->events[at];
		const char *unit = json_text_at(object, "unit");
		if (unit && !text_equal(unit, "ns") && !text_equal(unit, "count"))
			return field_type_error("unit", "\"ns\" or \"count\"");
		replace_text(&event->unit, json_object_get(object, "unit"));
		replace_text(&event->method, json_object_get(object, "method"));
		event->hidden = json_is_true(json_object_get(object, "hidden"));
		if (arrlen(profile->events) > MOST_EVENTS) // check_size refuses it.
			break;
	}
	return NULL;
}

static struct error *read_profile(struct profile *profile, const json_t *root)
{
	const json_t *files = json_object_get(root, "files"), *metrics = json_object_get(root, "metrics"),
		     *regions = json_object_get(root, "regions");
	TRY(fields_read(root, run_fields, profile));
	TRY(fields_read(json_object_get(root, "machine"), machine_fields, profile));
	TRY(caches_read_json(json_object_get(root, "caches"), &profile->caches));
	FOR_JSON_ITEMS(object, files) {
		arrput(profile->files, (struct profile_file){ 0 });
		TRY(fields_read(object, file_fields, &arrlast(profile->files)));
		if (!arrlast(profile->files).path)
			return error_new("a file has no \"path\"");
	}
	FOR_JSON_ITEMS(object, metrics) {
		arrput(profile->metrics, (struct profile_metric){ 0 });
		TRY(fields_read(object, metric_fields, &arrlast(profile->metrics)));
		if (!arrlast(profile->metrics).name || !arrlast(profile->metrics).formula)
			return error_new("a metric lacks its \"name\" or \"formula\"");
	}
	if (!json_is_array(regions))
		return field_type_error("regions", "a list");
	FOR_JSON_ITEMS(object, regions) {
		size_t number = arrlenu(profile->regions) + 1;
		struct error *err = read_region(profile, object);
		if (err)
			return error_context(err, "region %zu", number);
		profile->run_count = fmax(profile->run_count, (double)arrlen(arrlast(profile->regions).figures->runs));
	}
	TRY(samples_read(profile, json_object_get(root, "samples")));
	return tree_read(profile, json_object_get(root, "tree"));
}

struct error *profile_load(const char *path, struct profile **out)
{
	static const char make_one[] = "save a profile with -o FILE.json; other formats cannot be read back";
	static const char measure_less[] = "measure again, with fewer regions or events";
	SCOPED(free) char *text = NULL;
	json_auto_t *root = NULL;
	size_t size;
	struct error *err = file_read_up_to(text_equal(path, "-") ? "/dev/stdin" : path, (size_t)MOST_GIGABYTES << 30,
					    &text, &size);
	if (err && err->errnum == EFBIG)
		return error_hint(err, "a profile may have up to %d GB; %s", MOST_GIGABYTES, measure_less);
	if (err)
		return error_hint(err, "name a profile that was saved with -o FILE.json");
	SCOPED(free) char *if_too_large = text_format("%s does not fit in memory; %s", path, measure_less);
	set_out_of_memory_hint(if_too_large);
	err = json_parse(text, size, &root);
	set_out_of_memory_hint(NULL);
	free(TAKE(text));
	if (err)
		return error_hint(error_context(err, "cannot read %s", path), make_one);
	const char *format = json_text_at(root, "format");
	double version = json_number_at(root, "version");
	if (format && text_equal(format, COMPARISON_FORMAT))
		return error_hint(error_new("%s is a comparison, and not a profile", path),
				  "give the profiles that were compared");
	if (!format || !text_equal(format, PROFILE_FORMAT) || !(version >= 1))
		return error_hint(error_new("%s is not a perforate profile", path), make_one);
	if (version > PROFILE_VERSION)
		return error_hint(error_new("%s has the newer format version %g, and this perforate reads up to %d",
					    path, version, PROFILE_VERSION),
				  "upgrade perforate");
	SCOPED(profile_destroy) struct profile *profile = profile_create();
	err = read_events(profile, json_object_get(root, "events"));
	struct error *too_large = err ? NULL : check_size(profile, root);
	if (too_large)
		return error_hint(error_context(too_large, "cannot read %s", path), measure_less);
	err = err ? err : read_profile(profile, root);
	if (err)
		return error_hint(error_context(err, "%s is damaged", path), "measure again, or restore the file");
	*out = TAKE(profile);
	return NULL;
}
