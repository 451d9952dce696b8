#include "meter/calibration.h"

#include "account/crossing.h"
#include "profile/code.h"

#include <math.h>
#include <string.h>

_Static_assert((int)WORK_REP_STEPS == CODE_REP_STEPS && (int)WORK_COUNT == CODE_EVENT_COUNT,
	       "the config of a translated event is an index of work");

enum { FIRST_SAMPLES = 3, SAMPLES = 11, INTERVALS_PER_SAMPLE = 64 };

static enum nature nature_of(const struct event *event)
{
	if (event_is_clock(event))
		return NATURE_CLOCK;
	if (event->source == SOURCE_SWITCHES)
		return NATURE_SWITCHES;
	if (event_is_generic(event, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS))
		return NATURE_MIGRATIONS;
	if (event->attr.type == PERF_TYPE_SOFTWARE || event->attr.type == PERF_TYPE_BREAKPOINT ||
	    event->attr.type == EVENT_TYPE_TRANSLATED)
		return NATURE_UNTOUCHED;
	if (!event->attr.exclude_kernel)
		return NATURE_KERNEL;
	bool is_raw = event->source == SOURCE_CORE && event->attr.type >= PERF_TYPE_RAW;
	if (event_is_generic(event, PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS) ||
	    (is_raw && event->attr.config == arch.instructions_event))
		return NATURE_INSTRUCTIONS;
	return event_is_generic(event, PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS) ? NATURE_BRANCHES
											      : NATURE_USER;
}

struct calibration *calibration_create(const struct counter_plan *plan)
{
	struct calibration *calibration = NEW(struct calibration);
	size_t count = FIRST_EVENT_CHANNEL + plan->value_count;
	*calibration = (struct calibration){ .plan = plan,
					     .channel_count = count,
					     .natures = allocate(count, sizeof(enum nature)),
					     .times = allocate(count, sizeof(size_t)),
					     .deltas = allocate(count, sizeof(uint64_t)) };
	FOR_EACH(group, plan->groups)
		FOR_EACH(member, group->members)
			calibration->times[FIRST_EVENT_CHANNEL + *member] =
				group->on_core ? FIRST_EVENT_CHANNEL + group->times : 0;
	for (size_t i = 0; i < arrlenu(plan->list->events); i++)
		calibration->natures[FIRST_EVENT_CHANNEL + i] = nature_of(&plan->list->events[i]);
	for (size_t i = FIRST_EVENT_CHANNEL; i < FIRST_EVENT_CHANNEL + arrlenu(plan->list->events); i++) {
		enum nature nature = calibration->natures[i];
		const struct event *event = &plan->list->events[i - FIRST_EVENT_CHANNEL];
		if (event->source == SOURCE_TRANSLATION)
			calibration->work[nature == NATURE_INSTRUCTIONS ? WORK_INSTRUCTIONS
					  : nature == NATURE_BRANCHES	? WORK_BRANCHES
									: event->attr.config] = i;
	}
	for (size_t i = 0; i < count; i++)
		calibration->reads_switches |=
			calibration->natures[i] == NATURE_CLOCK || calibration->natures[i] == NATURE_SWITCHES;
	for (size_t i = 0; i < COUNT_OF(calibration->costs); i++) {
		calibration->costs[i].samples = allocate(count * SAMPLES, sizeof(uint64_t));
		calibration->costs[i].medians = allocate(count, sizeof(uint64_t));
		calibration->costs[i].counts = allocate(count, sizeof(uint64_t));
	}
	return calibration;
}

void calibration_destroy(struct calibration *calibration)
{
	for (size_t i = 0; i < COUNT_OF(calibration->costs); i++) {
		free(calibration->costs[i].samples);
		free(calibration->costs[i].medians);
		free(calibration->costs[i].counts);
	}
	free(calibration->natures);
	free(calibration->times);
	free(calibration->deltas);
	free(calibration);
}

// A running median follows the machine's load and clock speed.
void calibration_add_sample(const struct calibration *calibration, struct empty_cost *cost, uint64_t duration,
			    const uint64_t *deltas)
{
	for (size_t i = 0; i < calibration->channel_count; i++) {
		size_t times = calibration->times[i], count = LESSER(cost->counts[i] + 1, (uint64_t)SAMPLES);
		if (times && deltas[times + 1] < deltas[times]) // Its group was off the counters.
			continue;
		uint64_t *samples = cost->samples + i * SAMPLES, sorted[SAMPLES];
		samples[cost->counts[i]++ % SAMPLES] = i == CHANNEL_TIME ? duration : deltas[i];
		memcpy(sorted, samples, sizeof sorted);
		qsort(sorted, count, sizeof *sorted, compare_leading_u64);
		cost->medians[i] = sorted[count / 2];
	}
	cost->taken++;
	cost->intervals_since = 0;
}

bool calibration_wants_sample(const struct empty_cost *cost)
{
	return cost->taken < FIRST_SAMPLES ||
	       cost->intervals_since >= (cost->taken < SAMPLES ? 2 : INTERVALS_PER_SAMPLE);
}

double calibration_stop_cost(const struct calibration *calibration)
{
	const struct empty_cost *cost = &calibration->costs[calibration->costs[1].taken > 0];
	return cost->taken ? (double)cost->medians[CHANNEL_TIME] : NAN;
}
