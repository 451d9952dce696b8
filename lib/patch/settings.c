#include "patch/settings.h"

#include "base/clock.h"
#include "base/file.h"

#include <unistd.h>

enum { WORK_PERIOD = 96 };

struct clock_pair {
	uint64_t ticks, time;
};

static struct clock_pair read_clocks(void)
{
	struct clock_pair best = { 0 };
	for (uint64_t attempt = 0, narrowest = UINT64_MAX; attempt < 4; attempt++) {
		uint64_t before = arch_ticks(), time = clock_now(), width = arch_ticks() - before;
		if (width < narrowest)
			best = (struct clock_pair){ before + width / 2, time };
		narrowest = LESSER(narrowest, width);
	}
	return best;
}

uint64_t settings_tick_scale(const struct patch_run *run)
{
	struct clock_pair now = read_clocks();
	const struct live_clock *clock = &run->meter.clock;
	return (uint64_t)(0x1p32 * (double)(now.time - clock->first_time) / (double)(now.ticks - clock->first_ticks));
}

int64_t settings_clock_error(const struct patch_run *run)
{
	struct clock_pair now = read_clocks();
	return (int64_t)(now.time - live_wall_time(&run->meter.clock, live_fine_time(&run->meter.clock, now.ticks)));
}

// The kernel moves to another source when it finds that the cores' counters disagree.
static bool has_steady_ticks(void)
{
	SCOPED(free)
	char *sources = file_read_setting("/sys/devices/system/clocksource/clocksource0/available_clocksource");
	return sources && strstr(sources, arch.clock_source);
}

static bool is_fault_count(const struct event *event)
{
	return event_is_generic(event, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS) ||
	       event_is_generic(event, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN) ||
	       event_is_generic(event, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ);
}

// NULL where groups take turns, or differ from core to core.
static const struct counter_group *only_core_group(const struct counter_plan *plan, size_t pass)
{
	size_t seen = 0;
	if (plan->list->cores.count != 1 || (!pass && counter_plan_core_groups(plan) != 1))
		return NULL;
	FOR_EACH(group, plan->groups)
		if (group->on_core && ++seen >= pass)
			return arrlen(group->members) <= MAX_CORE_COUNTERS ? group : NULL;
	return NULL;
}

static void add_core(struct patch_run *run, const enum nature *natures)
{
	struct live_settings *meter = &run->meter;
	meter->core_times = (uint8_t)(FIRST_EVENT_CHANNEL + run->core->times);
	FOR_EACH(member, run->core->members) {
		size_t channel = FIRST_EVENT_CHANNEL + *member;
		meter->core_channels[meter->core_count++] = (uint8_t)channel;
		meter->instructions |= (uint32_t)(natures[channel] == NATURE_INSTRUCTIONS) << channel;
		meter->branches |= (uint32_t)(natures[channel] == NATURE_BRANCHES) << channel;
	}
}

static bool add_software(struct patch_run *run, const struct counter_plan *plan, size_t index)
{
	struct live_settings *meter = &run->meter;
	const struct event *event = &plan->list->events[index];
	size_t channel = FIRST_EVENT_CHANNEL + index;
	if (event_is_clock(event) && plan->can_see_switches) {
		meter->clocks |= UINT32_C(1) << channel;
	} else if (event->source == SOURCE_SWITCHES) {
		meter->switches |= UINT32_C(1) << channel;
	} else if (is_fault_count(event) && meter->fault_count < MAX_FAULT_RINGS) {
		run->fault_events[meter->fault_count] = index;
		meter->fault_channels[meter->fault_count++] = (uint8_t)channel;
	} else {
		return false;
	}
	return true;
}

char *settings_choose(struct patch_run *run, const struct tracee *tracee)
{
	const struct counter_plan *plan = tracee->options.plan;
	struct clock_pair now = read_clocks();
	run->crossing_cost = NAN;
	run->meter = (struct live_settings){ .clock = { now.ticks, now.time, 0 },
					     .channel_count = (uint32_t)tracee->channel_count,
					     .page_size = (uint32_t)getpagesize() };
	if (!arch_has_stubs() || !has_steady_ticks())
		return text_copy("stubs need a steady clock in the CPU, and on x86 Linux 5.9 and FSGSBASE");
	if (tracee->channel_count > MAX_LIVE_CHANNELS)
		return text_copy("so many events can be read only at a stop");
	for (size_t i = 0; i < arrlenu(plan->list->events); i++)
		if (plan->countable[i] && plan->list->events[i].source != SOURCE_CORE && !add_software(run, plan, i))
			return text_format("%s can be read only at a stop", plan->list->events[i].key);
	if (tracee->options.process_scope)
		return text_copy("other threads' counters can be read only at a stop");
	if (counter_plan_core_groups(plan) && !(run->core = only_core_group(plan, tracee->options.pass)))
		return text_copy(
			"hardware events that take turns, or are on several kinds of core, can be read only at a stop");
	if (run->core)
		add_core(run, tracee->calibration->natures);
	return NULL;
}

void settings_describe(const struct patch_run *run, const struct account_settings *account, struct runtime_space *space,
		       uint64_t address)
{
	struct runtime_space *theirs = (struct runtime_space *)address;
	space->meter = run->meter;
	space->work_period = WORK_PERIOD;
	space->least_attempts = 1;
	space->family.settings = *account;
	space->family.settings.events = theirs->events;
	space->family.settings.is_clock = theirs->is_clock;
	space->family.settings.is_uncounted = theirs->is_uncounted;
	memcpy(space->events, account->events, account->event_count * sizeof *space->events);
	memcpy(space->is_clock, account->is_clock, account->channel_count);
	memcpy(space->is_uncounted, account->is_uncounted, account->channel_count);
}
