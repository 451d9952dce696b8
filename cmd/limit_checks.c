#include "limit_checks.h"

#include "base/text.h"
#include "compare/subject.h"
#include "region/regions.h"

#include <fnmatch.h>

// Which functions a glob finds is known only later. Their names begin as it does, or with a namespace.
static bool may_find(const char *glob, const char *name)
{
	SCOPED(free) char *start = text_copy_part(glob, strcspn(glob, "*?\\(<@"));
	return strpbrk(name, "*?[") || strstr(name, start);
}

static bool may_match(const struct region_set *regions, const char *name)
{
	FOR_EACH(request, regions->requests) {
		const struct spec *spec = &request->spec;
		bool is_glob = spec->kind == SPEC_FUNCTION && spec->query.glob && !spec->labelled;
		if (text_equal(name, spec->name) || !fnmatch(name, spec->name, 0) ||
		    (is_glob && may_find(spec->text, name)))
			return true;
	}
	return !regions->requests && !fnmatch(name, WHOLE_RUN_NAME, 0);
}

static struct error *check_region(const struct limit *limit, const char *text, const struct region_set *regions,
				  bool has_groups)
{
	if (may_match(regions, text))
		return NULL;
	for (const char *open = text; text_ends(text, "]") && (open = strchr(open, '[')); open++) {
		SCOPED(free) char *name = text_trimmed(text, (size_t)(open - text));
		if (*name && !may_match(regions, name))
			continue;
		return has_groups ? NULL
				  : error_hint(error_new("the limit '%s' can match nothing: the region has no groups",
							 limit->text),
					       "measure it with --by");
	}
	struct suggestions suggestions = { .typed = text };
	FOR_EACH(request, regions->requests)
		suggestions_offer(&suggestions, request->spec.name);
	SCOPED(free) char *nearest = suggestions_finish(&suggestions);
	return error_hint(error_new("the limit '%s' can match nothing: no such region is measured", limit->text), "%s",
			  nearest ? nearest : "before the colon, write a region as -r has it, or its label");
}

struct error *limits_check_regions(const struct limit *limits, const struct profile *events,
				   const struct measure_options *measure)
{
	SCOPED(region_set_destroy) struct region_set *regions = region_set_create();
	bool has_groups = false;
	for (size_t i = 0; limits && i < arrlenu(measure->specs); i++)
		TRY(region_set_add(regions, measure->specs[i], measure->delimiter));
	FOR_EACH(option, measure->values.options)
		has_groups |= option->role == VALUE_BY;
	FOR_EACH(limit, limits) {
		SCOPED(free) char *region = subject_of(limit, events).region;
		if (region)
			TRY(check_region(limit, region, regions, has_groups));
	}
	return NULL;
}
