#include "profile/tree_json.h"

#include "base/text.h"
#include "profile/json_input.h"
#include "profile/json_output.h"

void tree_write_json(const struct profile *profile, FILE *stream)
{
	fputc('[', stream);
	FOR_EACH(node, profile->tree) {
		json_print_text(node == profile->tree ? "{\"region\": " : ", {\"region\": ", node->region, stream);
		json_print_number(", \"parent\": ", node->parent, stream);
		json_print_number(", \"calls\": ", node->calls, stream);
		fputs(", \"events\": {", stream);
		for (size_t i = 0; i < arrlenu(profile->events); i++) {
			json_print_text(i ? ", " : "", profile->events[i].key, stream);
			json_print_number(": {\"total\": ", node->totals[i], stream);
			json_print_number(", \"self\": ", node->selves[i], stream);
			fputc('}', stream);
		}
		fputs("}}", stream);
	}
	fputc(']', stream);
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
