#include "profile/tree_json.h"

#include "base/text.h"
#include "profile/json_input.h"
#include "profile/json_output.h"

json_t *tree_to_json(const struct profile *profile)
{
	json_t *list = json_array();
	FOR_EACH(node, profile->tree) {
		json_t *events = json_object();
		for (size_t i = 0; i < arrlenu(profile->events); i++)
			json_set_named(events, profile->events[i].key,
				       json_pack("{soso}", "total", json_from_number(node->totals[i]), "self",
						 json_from_number(node->selves[i])));
		json_array_append_new(list, json_pack("{sosososo}", "region", json_from_text(node->region), "parent",
						      json_from_number(node->parent), "calls",
						      json_from_number(node->calls), "events", events));
	}
	return list;
}

struct error *tree_read(struct profile *profile, const json_t *list)
{
	FOR_JSON_ITEMS(object, list) {
		const char *region = json_text_at(object, "region");
		double parent = json_number_at(object, "parent"), calls = json_number_at(object, "calls");
		if (!region || !(calls >= 0) || parent < 0 || parent >= (double)arrlen(profile->tree))
			return error_new("node %zu of \"tree\" lacks a region or its calls, or has no earlier node for "
					 "its parent",
					 arrlenu(profile->tree));
		struct tree_node node = { .region = text_copy(region), .parent = floor(parent), .calls = calls };
		FOR_EACH(event, profile->events) {
			double total =
				json_number_at(json_object_get(json_object_get(object, "events"), event->key), "total");
			arrput(node.totals, total >= 0 ? total : NAN);
		}
		arrput(profile->tree, node);
	}
	tree_find_selves(profile->tree);
	return NULL;
}
