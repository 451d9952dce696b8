#include "account/figures.h"

#include "account/marks.h"
#include "base/text.h"
#include "region/values.h"

static bool is_sampled(const struct event_statistics *event)
{
	return event->samples.read < event->samples.calls || event->samples.gaps;
}

static double total_of(const struct event_statistics *event)
{
	if (!event->counted || (is_sampled(event) && !event->samples.covered))
		return NAN;
	return is_sampled(event)
		       ? rint(estimate(event->total) * (double)event->samples.calls / (double)event->samples.covered)
		       : estimate(event->total);
}

// Where calls inside it went unread, the event's self is in the proportion that the time's is.
static double self_of(const struct event_statistics *event, const struct event_statistics *time)
{
	if (!is_sampled(event))
		return event->counted ? estimate(event->self) : NAN;
	uint64_t part = event->samples.gaps ? time->self.count : event->self.count,
		 whole = event->samples.gaps ? time->total.count : event->samples.placed;
	return part >= whole ? total_of(event) : rint(total_of(event) * (double)part / (double)whole);
}

void statistics_apportion(const void *statistics, uint32_t index, size_t event, uint64_t time, uint64_t calls,
			  double *total)
{
	const struct region_statistics *regions = ((const struct statistics *)statistics)->regions;
	const struct region_statistics *region = index < arrlenu(regions) ? &regions[index] : NULL;
	if (!region || !region->events || !is_sampled(&region->events[event]))
		return;
	// A call may be too short for the clock.
	double share = (double)(time + calls) / (double)(region->events->total.count + region->calls);
	*total = rint(total_of(&region->events[event]) * fmin(share, 1));
}

static void fill_figure(struct figure *figure, const struct event_statistics *event,
			const struct event_statistics *time)
{
	figure->total = total_of(event);
	figure->self = self_of(event, time);
	if (is_sampled(event)) {
		figure->marks |= MARK_SCALED;
		figure->sampled = (double)event->samples.read / (double)GREATER(event->samples.calls, UINT64_C(1));
	}
	if (event->total.running < event->total.enabled) {
		figure->marks |= MARK_SCALED;
		figure->counted = (double)event->total.running / (double)event->total.enabled;
	}
	if (isnan(figure->total))
		figure->marks = MARK_UNAVAILABLE;
	else if (event->lost)
		figure->marks |= MARK_PARTIAL;
	if (event->values) {
		figure->min = (double)event->min;
		figure->max = (double)event->max;
		histogram_merge(&figure->histogram, &event->histogram);
		figure_set_percentiles(figure);
	}
}

static void fill_notes(const struct region_statistics *region, struct region_result *result)
{
	static const char *const reasons[] = {
		"the optimiser mixed this code with its neighbours, so calls and costs are approximate",
		"the end of some calls was not seen; they were ended at the thread's next probe",
		"coroutines or goroutines may have used the thread meanwhile; only time is exact",
		"its head was inlined, and calls that never left the head were not seen; rebuild with -g",
	};
	for (unsigned bit = 0; bit < COUNT_OF(reasons); bit++)
		if (region->doubts & 1U << bit && (1U << bit != DOUBT_SUSPENDED || arrlen(result->figures) > 1))
			strings_add_once(&result->notes, reasons[bit]);
}

static int compare_threads(const void *left, const void *right)
{
	return ORDER(((const struct thread_result *)left)->tid, ((const struct thread_result *)right)->tid);
}

static void fill_threads(const struct statistics *statistics, const struct region_statistics *region,
			 struct region_result *result)
{
	__typeof__(*statistics->thread_names) *names = statistics->thread_names;
	for (ptrdiff_t i = 0; i < hmlen(region->threads); i++) {
		const struct thread_row *row = &region->threads[i];
		struct thread_result *thread = region_add_thread(result);
		thread->pid = row->pid;
		thread->tid = row->tid;
		thread->calls = (double)row->calls;
		thread->outermost = (double)row->outermost;
		thread->name = text_copy(hmget(names, row->key));
		for (size_t event = 0; event < statistics->settings->event_count; event++) {
			thread->totals[event] = total_of(&row->events[event]);
			thread->selves[event] = self_of(&row->events[event], row->events);
		}
	}
	SORT(result->threads, compare_threads);
}

static void fill_result(const struct statistics *statistics, const struct region_statistics *region, unsigned doubts,
			struct region_result *result)
{
	static const struct event_statistics nothing = { .counted = true };
	size_t clock = statistics->reader.options->cpu_clock;
	result->status = region->calls ? STATUS_MEASURED : STATUS_NEVER_CALLED;
	result->calls = (double)region->calls;
	result->outermost = (double)region->outermost;
	result->unwound = (double)region->unwound;
	result->unfinished = (double)region->unfinished;
	result->migrated = (double)region->migrated;
	if (region->slowest_call) {
		result->slowest_call = (double)region->slowest_call;
		result->slowest_tid = region->slowest_tid;
	}
	for (size_t i = 0; i < statistics->settings->event_count; i++) {
		result->figures[i].marks = marks_of(doubts, i == 0);
		fill_figure(&result->figures[i], region->calls ? &region->events[i] : &nothing,
			    region->calls ? region->events : &nothing);
	}
	bool is_known = clock && !(result->figures[clock].marks & MARK_PARTIAL);
	result->off_cpu = divide_off_cpu(is_known ? result->figures->total - result->figures[clock].total : NAN,
					 region->preempted, region->undivided);
}

static void fill_units(const struct region_statistics *region, struct region_result *result)
{
	result->units = region->units;
	result->calls_without_units = (double)region->calls_without_units;
}

static void fill_details(const struct statistics *statistics, const struct region_statistics *region, uint32_t index,
			 struct region_result *result)
{
	const struct region_set *set = statistics->reader.options->regions;
	result->by = text_copy(values_name(set, index, SLOT_GROUP_KEY));
	result->per = text_copy(values_name(set, index, SLOT_UNITS));
	if (result->per)
		fill_units(region, result);
	for (ptrdiff_t i = 0; result->by && i < shlen(region->groups); i++) {
		const struct region_statistics *group = region->groups[i].value;
		if (!group->calls)
			continue;
		struct region_result *row = region_add_group(result, region->groups[i].key);
		fill_result(statistics, group, region->doubts, row);
		if (result->per)
			fill_units(group, row);
	}
	if (statistics->settings->details.slowest)
		result->slowest_wanted = statistics->settings->details.slowest;
}

void statistics_result(struct statistics *statistics, uint32_t index, struct region_result *result)
{
	struct region_statistics uncalled = { 0 }, *region = index < arrlenu(statistics->regions)
								     ? &statistics->regions[index]
								     : &uncalled;
	fill_result(statistics, region, region->doubts, result);
	result->skipped = (double)region->skipped;
	result->probe_time = (double)region->probe_time;
	result->trapped_crossings = (double)region->traps;
	fill_notes(region, result);
	fill_threads(statistics, region, result);
	if (statistics->settings->details.slot_count)
		fill_details(statistics, region, index, result);
	result->slowest = TAKE(region->slowest);
}
