#include "measure/counter_reads.h"

#include "base/text.h"

// Of the program's time, this much is left cold by a stop or a few exits to a hypervisor.
enum { READ_ERROR_NANOSECONDS = 3000 };

static void mark_region(const struct counter_plan *plan, struct engine_summary summary, struct region_result *result)
{
	bool is_short = summary.access != ACCESS_DIRECT &&
			result->figures->total < 10 * READ_ERROR_NANOSECONDS * result->outermost;
	for (size_t i = 1; i < arrlenu(result->figures); i++) {
		const struct event *event = &plan->list->events[i - 1];
		struct figure *figure = &result->figures[i];
		bool is_work = event_name_is_work(event->canonical);
		if (event->source != SOURCE_CORE || isnan(figure->total) || !(result->calls > 0))
			continue;
		if (is_work ? summary.has_uneven_work : is_short)
			figure->marks |= MARK_APPROXIMATE;
		if (is_work && summary.has_uneven_work)
			strings_add_once(&result->notes,
					 "this machine counts the same code differently from one time to the next, so "
					 "the probes' share of the work is approximate");
	}
}

static char *notice_for(enum core_access access, double cost, bool is_sampled)
{
	SCOPED(free)
	char *cause = access == ACCESS_SLOW ? text_copy("a hypervisor intercepts each read")
					    : text_copy("programs may not read them, and each read is a stop");
	SCOPED(free)
	char *cure = access == ACCESS_STOP ? text_format("to allow it: %s", arch.user_read_setting)
		     : is_sampled	   ? text_copy("name events with -e to read them for every call")
				  : text_copy("to avoid that, use bare metal, or a region that is called less often");
	return text_format(READ_COST_NOTICE " %.*f us a call here, as %s%s; %s", cost < 10000, cost / 1000, cause,
			   is_sampled ? ", so they were read for only some calls" : "", cure);
}

char *counter_reads_describe(const struct measurer *measurer, const struct account *account,
			     const struct prober *prober, struct profile *profile)
{
	static const char *const names[] = {
		[ACCESS_DIRECT] = "direct", [ACCESS_SLOW] = "slow", [ACCESS_STOP] = "stop"
	};
	const struct counter_plan *plan = measurer->options.plan;
	struct engine_summary summary = prober_summary(prober);
	bool has_jumps = text_equal(summary.name, "patch"), is_sampled = false, is_named = false;
	double calls = 0;
	if (!counter_plan_core_groups(plan) || !arrlen(measurer->options.specs) || plan->list->translates)
		return NULL;
	FOR_EACH(event, plan->list->events)
		is_named |= event->source == SOURCE_CORE && event_is_named(event);
	FOR_EACH(region, profile->regions) {
		calls += region->calls > 0 ? region->calls : 0;
		FOR_EACH(figure, region->figures)
			is_sampled |= !isnan(figure->sampled);
		if (has_jumps)
			mark_region(plan, summary, region);
	}
	profile->counter_reads = text_copy(names[summary.access]);
	profile->read_cost = has_jumps	 ? (summary.read > 0 ? summary.read : NAN)
			     : calls > 0 ? account_delay(account) / calls + 2 * fmax(summary.stop, 0)
					 : NAN;
	bool is_costly =
		has_jumps ? summary.access != ACCESS_DIRECT && (is_sampled || is_named) : summary.lacks_user_reads;
	return is_costly && calls > 0 ? notice_for(summary.access, profile->read_cost, is_sampled) : NULL;
}
