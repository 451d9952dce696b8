#include "profile/call_graph_json.h"

#include "base/text.h"
#include "profile/fields.h"
#include "profile/json_input.h"
#include "profile/json_output.h"

struct function_name *function_names_create(const struct code_function *array)
{
	struct function_name *names = NULL;
	shdefault(names, -1);
	FOR_EACH(function, array) {
		ptrdiff_t place = shgeti(names, function->name) < 0 ? function - array : -1;
		shput(names, function->name, place);
	}
	return names;
}

void function_names_free(struct function_name *names)
{
	shfree(names);
}

void calls_write_json(const struct code_function *array, const struct code_function *function,
		      struct function_name *names, FILE *stream)
{
	if (isnan(function->inclusive))
		return;
	json_print_number(",\"calls\":", function->calls, stream);
	json_print_number(",\"inclusive\":", function->inclusive, stream);
	fputs(",\"callers\":[", stream);
	FOR_EACH(caller, function->callers) {
		char *name = array[caller->function].name;
		json_print_text(caller == function->callers ? "{\"name\":" : ",{\"name\":", name, stream);
		if (shget(names, name) < 0)
			json_print_number(",\"index\":", caller->function, stream);
		json_print_number(",\"calls\":", caller->calls, stream);
		json_print_number(",\"inclusive\":", caller->inclusive, stream);
		fputc('}', stream);
	}
	fputs("],\"call_sites\":[", stream);
	FOR_EACH(caller, function->callers)
		fprintf(stream, "%s\"0x%jx\"", caller == function->callers ? "" : ",", (uintmax_t)caller->site);
	fputc(']', stream);
}

void contexts_write_json(const struct code_context *contexts, FILE *stream)
{
	FOR_EACH(context, contexts) {
		json_print_number(context == contexts ? ",\n   \"contexts\": [[" : "],[",
				  context->parent == NO_CONTEXT ? NAN : (double)context->parent, stream);
		json_print_number(",", context->function, stream);
		json_print_number(",", context->instructions, stream);
	}
	fputs(contexts ? "]]" : "", stream);
}

static bool is_index(double number, size_t count)
{
	return number >= 0 && number < (double)count && number == rint(number);
}

static struct error *read_caller(const json_t *object, struct function_name *names, size_t function_count,
				 struct code_caller *caller)
{
	const char *name = json_text_at(object, "name");
	double index = json_number_at(object, "index");
	if (isnan(index) && name)
		index = (double)shget(names, (char *)name);
	if (!is_index(index, function_count))
		return error_new("a caller is not one of the region's functions");
	caller->function = (uint32_t)index;
	TRY(json_read_count(object, "calls", false, &caller->calls));
	return json_read_count(object, "inclusive", false, &caller->inclusive);
}

static struct error *read_calls(const json_t *object, struct function_name *names, size_t function_count,
				struct code_function *function)
{
	const json_t *callers = json_object_get(object, "callers"), *sites = json_object_get(object, "call_sites");
	TRY(json_read_count(object, "calls", false, &function->calls));
	TRY(json_read_count(object, "inclusive", false, &function->inclusive));
	TRY(field_check_list("callers", callers));
	FOR_JSON_ITEMS(item, callers) {
		const char *site = json_string_value(json_array_get(sites, arrlenu(function->callers)));
		struct code_caller caller = { 0 };
		TRY(read_caller(item, names, function_count, &caller));
		if (site && !text_to_u64(site, 16, &caller.site))
			return field_type_error("call_sites", "a list of addresses");
		arrput(function->callers, caller);
	}
	return NULL;
}

static struct error *read_contexts(const json_t *list, struct region_result *region)
{
	TRY(field_check_list("contexts", list));
	FOR_JSON_ITEMS(item, list) {
		bool is_root = json_is_null(json_array_get(item, 0));
		double parent = json_to_number(json_array_get(item, 0)),
		       function = json_to_number(json_array_get(item, 1)),
		       instructions = json_to_number(json_array_get(item, 2));
		if ((!is_root && !is_index(parent, arrlenu(region->contexts))) ||
		    !is_index(function, arrlenu(region->functions)) || !(instructions >= 0 && instructions < 0x1p64))
			return error_new("context %zu is not [an earlier context or null, a function, a count]",
					 arrlenu(region->contexts) + 1);
		arrput(region->contexts, ((struct code_context){ is_root ? NO_CONTEXT : (uint32_t)parent,
								 (uint32_t)function, instructions }));
	}
	return NULL;
}

struct error *call_graph_read_json(const json_t *object, struct region_result *region)
{
	const json_t *list = json_object_get(object, "functions");
	bool has_graph = !json_is_absent(json_object_get(json_array_get(list, 0), "inclusive"));
	SCOPED(function_names_free)
	struct function_name *names = has_graph ? function_names_create(region->functions) : NULL;
	FOR_EACH(function, region->functions) {
		size_t index = (size_t)(function - region->functions);
		function->calls = function->inclusive = NAN;
		struct error *err =
			has_graph ? read_calls(json_array_get(list, index), names, arrlenu(region->functions), function)
				  : NULL;
		if (err)
			return error_context(err, "function %zu", index + 1);
	}
	return read_contexts(json_object_get(object, "contexts"), region);
}
