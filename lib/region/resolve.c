#include "region/resolve.h"

#include "base/text.h"
#include "region/functions.h"
#include "region/ranges.h"
#include "region/window_cache.h"

static bool names_file(const struct spec *spec, const struct binary *bin)
{
	return spec->qualifier && binary_is_called(bin, spec->qualifier);
}

static void resolve(struct region_set *set, struct site_plan *plan, struct request *request)
{
	const struct spec *spec = &request->spec;
	bool named = names_file(spec, plan->binary);
	request->file_seen |= named;
	if (spec->kind == SPEC_FUNCTION && (named || !spec->version))
		resolve_function(set, plan, request);
	else if (spec->kind == SPEC_LINES && (named || !spec->qualifier))
		resolve_lines(set, plan, request);
	else if (spec->kind != SPEC_FUNCTION && (spec->qualifier ? named : plan->is_program))
		resolve_addresses(set, plan, request);
}

// Their debug files are large, and are wanted far less often than they are installed.
static bool is_system_library(const struct binary *bin)
{
	return text_starts(bin->path, "/usr/lib") || text_starts(bin->path, "/lib") || *bin->path == '[';
}

struct site_plan *region_set_plan(struct region_set *set, struct binary *bin, enum binary_role role)
{
	FOR_EACH(plan, set->plans)
		if ((*plan)->binary == bin)
			return *plan;
	struct site_plan *plan = NEW(struct site_plan);
	*plan = (struct site_plan){ .binary = bin,
				    .windows = window_cache_create(bin),
				    .is_program = role == ROLE_PROGRAM,
				    .searched_deeper = role == ROLE_VDSO };
	arrput(set->plans, plan);
	if (role < ROLE_LIBRARY || !is_system_library(bin))
		binary_use_debug_files(bin);
	FOR_EACH(request, set->requests)
		if (!request->spec.qualifier && role != ROLE_VDSO)
			resolve(set, plan, request);
	FOR_EACH(request, set->requests) {
		if (role == ROLE_VDSO && spec_names_many_files(&request->spec))
			continue;
		if (names_file(&request->spec, bin))
			binary_use_debug_files(bin);
		if (request->spec.qualifier)
			resolve(set, plan, request);
	}
	return plan;
}

void region_set_search_deeper(struct region_set *set, struct site_plan *plan)
{
	if (plan->searched_deeper)
		return;
	FOR_EACH(request, set->requests) {
		const struct spec *spec = &request->spec;
		if (request->found || spec->qualifier || (spec->kind != SPEC_FUNCTION && spec->kind != SPEC_LINES))
			continue;
		plan->searched_deeper = true;
		binary_use_debug_files(plan->binary);
		resolve(set, plan, request);
	}
}
