#include "profile/write.h"

#include "base/text.h"
#include "profile/caches.h"
#include "profile/code_json.h"
#include "profile/fields.h"
#include "profile/json_output.h"
#include "profile/samples_json.h"
#include "profile/schema.h"
#include "profile/slow_calls_json.h"
#include "profile/tree_json.h"

static json_t *json_from_figure(const struct profile_event *event, const struct figure *figure)
{
	json_t *object = json_from_fields(json_object(), figure_fields, figure), *buckets = json_array();
	FOR_EACH(bucket, figure->histogram.buckets)
		json_array_append_new(buckets, json_pack("[oo]", json_from_number((double)bucket->lowest),
							 json_from_number((double)bucket->count)));
	json_object_set_new(object, "marks", json_from_marks(figure->marks));
	json_object_set_new(object, "canonical", json_from_text(event->canonical));
	json_object_set_new(object, "histogram", buckets);
	return object;
}

static json_t *json_from_thread(const struct profile *profile, const struct thread_result *thread)
{
	json_t *object = json_from_fields(json_object(), thread_fields, thread), *events = json_object();
	for (size_t i = 0; i < arrlenu(profile->events); i++)
		json_set_named(events, profile->events[i].key,
			       json_pack("{soso}", "total", json_from_number(thread->totals[i]), "self",
					 json_from_number(thread->selves[i])));
	json_object_set_new(object, "events", events);
	return object;
}

// What a region and a group both have.
static json_t *with_costs(json_t *object, const struct profile *profile, const struct region_result *region)
{
	json_t *events = json_object();
	for (size_t i = 0; i < arrlenu(profile->events); i++)
		json_set_named(events, profile->events[i].key,
			       json_from_figure(&profile->events[i], &region->figures[i]));
	json_from_fields(object, unit_fields, region);
	json_object_set_new(object, "events", events);
	return json_from_fields(object, off_cpu_fields, &region->off_cpu);
}

static json_t *json_from_group(const struct profile *profile, const struct region_result *group)
{
	json_t *object = json_pack("{so}", "key", json_from_bytes(group->name));
	return with_costs(json_from_fields(object, group_fields, group), profile, group);
}

static json_t *json_from_region(const struct profile *profile, const struct region_result *region)
{
	json_t *object =
		json_pack("{soss}", "name", json_from_text(region->name), "status", status_names[region->status]);
	with_costs(json_from_fields(object, region_fields, region), profile, region);
	if (region->by || region->groups) {
		json_t *groups = json_array();
		FOR_EACH(group, region->groups)
			json_array_append_new(groups, json_from_group(profile, group));
		json_object_set_new(object, "groups", groups);
	}
	if (region_keeps_slowest(region)) {
		json_t *slowest = json_array();
		FOR_EACH(call, region->slowest)
			json_array_append_new(slowest, json_from_slow_call(profile, call));
		json_object_set_new(object, "slowest", slowest);
	}
	if (region->threads) {
		json_t *threads = json_array();
		FOR_EACH(thread, region->threads)
			json_array_append_new(threads, json_from_thread(profile, thread));
		json_object_set_new(object, "threads", threads);
	}
	return object;
}

#define JSON_LIST(array, fields)                                                                                       \
	({                                                                                                             \
		json_t *list_ = json_array();                                                                          \
		FOR_EACH(item_, array)                                                                                 \
			json_array_append_new(list_, json_from_fields(json_object(), fields, item_));                  \
		list_;                                                                                                 \
	})

void profile_write_json(const struct profile *profile, region_extender extend, FILE *stream)
{
	json_auto_t *head = json_pack("{sssi}", "format", PROFILE_FORMAT, "version", PROFILE_VERSION);
	json_from_fields(head, run_fields, profile);
	json_object_set_new(head, "machine", json_from_fields(json_object(), machine_fields, profile));
	json_object_set_new(head, "files", JSON_LIST(profile->files, file_fields));
	json_object_set_new(head, "events", JSON_LIST(profile->events, event_fields));
	json_object_set_new(head, "metrics", JSON_LIST(profile->metrics, metric_fields));

	if (profile->caches.line)
		json_object_set_new(head, "caches", json_from_caches(&profile->caches));
	if (profile->samples)
		json_object_set_new(head, "samples", samples_to_json(profile->samples));
	json_write_head(head, stream);
	fputs(" \"tree\": ", stream);
	tree_write_json(profile, stream);
	fputs(",\n", stream);
	json_begin_regions(stream);
	FOR_EACH(region, profile->regions) {
		json_t *object = json_from_region(profile, region);
		if (extend)
			extend(profile, region, object);
		json_begin_region(object, region == profile->regions, stream);
		code_write_json(region, stream);
		json_end_region(stream);
	}
	json_write_end(stream);
}
