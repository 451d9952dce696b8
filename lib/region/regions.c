#include "region/regions.h"

#include "base/text.h"
#include "region/shortlists.h"
#include "region/value_table.h"
#include "region/window_cache.h"

enum { MOST_SPECS = 10000 };

struct region_set *region_set_create(void)
{
	return NEW(struct region_set);
}

static void plan_destroy(struct site_plan *plan)
{
	for (ptrdiff_t i = 0; i < hmlen(plan->sites); i++) {
		arrfree(plan->sites[i].value->actions);
		arrfree(plan->sites[i].value->value_code);
		free(plan->sites[i].value);
	}
	FOR_EACH(ifunc, plan->ifuncs)
		free(ifunc->symbol);
	window_cache_destroy(plan->windows);
	shortlists_free(plan->shortlists);
	hmfree(plan->sites);
	arrfree(plan->ifuncs);
	arrfree(plan->changed);
	free(plan);
}

void region_set_destroy(struct region_set *set)
{
	if (!set)
		return;
	FOR_EACH(request, set->requests) {
		spec_release(&request->spec);
		error_free(request->problem);
		free(request->debug_problem);
	}
	FOR_EACH(region, set->regions) {
		free(region->name);
		free(region->location);
		free(region->debug_problem);
		strings_free(region->files);
		strings_free(region->aliases);
		strings_free(region->notes);
		shfree(region->alias_set);
	}
	FOR_EACH(plan, set->plans)
		plan_destroy(*plan);
	arrfree(set->requests);
	arrfree(set->regions);
	arrfree(set->plans);
	shfree(set->by_name);
	shfree(set->requests_by_name);
	hmfree(set->scopes);
	value_table_destroy(set->values);
	free(set);
}

struct error *region_set_add(struct region_set *set, const char *text, const char *delimiter)
{
	struct request request = { 0 };
	TRY(spec_parse(text, delimiter, &request.spec));
	ptrdiff_t known = shgeti(set->requests_by_name, request.spec.name);
	if (known >= 0) {
		const struct request *earlier = &set->requests[set->requests_by_name[known].value];
		struct error *err = NULL;
		if (!text_equal(earlier->spec.text, request.spec.text))
			err = error_hint(error_new("two regions are called '%s'", request.spec.name),
					 "give each its own label, as in -r LABEL=SPEC");
		spec_release(&request.spec);
		return err;
	}
	if (arrlen(set->requests) == MOST_SPECS) {
		spec_release(&request.spec);
		return error_hint(error_new("more than %d regions are named, which is the limit", MOST_SPECS),
				  "use a glob, which may match any number of functions");
	}
	shput(set->requests_by_name, request.spec.name, arrlenu(set->requests));
	arrput(set->requests, request);
	return NULL;
}

uint32_t region_named(struct region_set *set, const struct request *request, const char *name)
{
	size_t spec = (size_t)(request - set->requests);
	ptrdiff_t known = shgeti(set->by_name, (char *)name);
	if (known >= 0)
		return set->by_name[known].value;
	struct region region = { .name = text_copy(name), .spec = spec };
	uint32_t index = (uint32_t)arrlen(set->regions);
	arrput(set->regions, region);
	shput(set->by_name, region.name, index);
	return index;
}

void request_fails(struct request *request, struct error *problem)
{
	if (request->problem)
		error_free(problem);
	else
		request->problem = problem;
}

void note_debug_problem(char **kept, const char *problem)
{
	if (!*kept)
		*kept = text_copy(problem);
}

const char *region_debug_problem(const struct region_set *set, const struct region *region)
{
	if (region->debug_problem)
		return region->debug_problem;
	return region->may_be_in_header ? set->requests[region->spec].debug_problem : NULL;
}

struct site_plan **region_set_plans(const struct region_set *set)
{
	return set->plans;
}
