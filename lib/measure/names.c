#include "measure/names.h"

#include "base/text.h"
#include "measure/program.h"
#include "region/explain.h"
#include "region/values.h"
#include "tracee/readings.h"

static struct error *check_request(struct measurer *measurer, const struct request *request, bool closed)
{
	const struct spec *spec = &request->spec;
	bool names_file = spec->qualifier && !spec_qualifier_is_version(spec);
	bool has_no_file = !spec->qualifier && (spec->kind == SPEC_ADDRESS || spec->kind == SPEC_ADDRESSES);
	bool may_match_more = spec_names_many_files(spec) && !closed;
	if (request->problem || has_no_file || (names_file ? request->file_seen && !may_match_more : closed))
		return measurer->options.ignore_missing || measurer->options.may_lack_regions
			       ? NULL
			       : region_set_explain(measurer->regions, request);
	SCOPED(free)
	char *text =
		names_file && !request->file_seen
			? text_format("%s is not loaded yet; watching for it", spec->qualifier)
			: text_format("'%s' is not in the program or its libraries; watching what it loads and runs",
				      spec->text);
	measurer_notify(measurer, text);
	return NULL;
}

static struct error *check_watched_symbol(const struct measurer *measurer, const struct event *event)
{
	struct site_plan **plans = region_set_plans(measurer->regions);
	uint64_t size;
	FOR_EACH(plan, plans)
		if (watched_symbol((*plan)->binary, event->symbol, &size))
			return NULL;
	return error_hint(error_new("cannot count '%s': the program has no symbol '%s'", event->key, event->symbol),
			  "name a global or static variable as `nm` prints it, or give its address");
}

struct error *measurer_check_names(struct measurer *measurer)
{
	bool any_missing = false;
	FOR_EACH(event, measurer->options.plan->list->events)
		any_missing |= event->symbol != NULL;
	FOR_EACH(request, measurer->regions->requests)
		any_missing |= !request->found;
	bool closed = any_missing && !measurer->is_script && !program_may_load_more(measurer->regions);
	FOR_EACH(request, measurer->regions->requests)
		if (!request->found)
			TRY(check_request(measurer, request, closed));
	FOR_EACH(event, measurer->options.plan->list->events)
		if (event->symbol && closed)
			TRY(check_watched_symbol(measurer, event));
	return values_check(measurer->regions, closed);
}
