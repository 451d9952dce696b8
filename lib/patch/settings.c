#include "patch/settings.h"

#include "base/clock.h"
#include "base/file.h"

#include <unistd.h>

enum { WORK_PERIOD = 96 };
_Static_assert((int)MAX_CORE_PMUS <= (int)MAX_CORE_KINDS, "a thread has a page for each kind of core");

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

static bool add_core(struct patch_run *run, const struct counter_plan *plan, const enum nature *natures)
{
	struct core_settings *core = &run->core;
	core->kind_count = (uint8_t)plan->list->cores.count;
	core->mask = UINT64_MAX;
	FOR_EACH(each, run->groups) {
		const struct counter_group *group = *each;
		if (core->group_count == MAX_CORE_GROUPS || core->count + arrlen(group->members) > MAX_CORE_COUNTERS)
			return false;
		core->leaders[core->group_count] = core->count;
		core->times[core->group_count] = (uint8_t)(FIRST_EVENT_CHANNEL + group->times);
		FOR_EACH(member, group->members) {
			size_t channel = FIRST_EVENT_CHANNEL + *member;
			core->instructions |= (uint32_t)(natures[channel] == NATURE_INSTRUCTIONS) << core->count;
			core->branches |= (uint32_t)(natures[channel] == NATURE_BRANCHES) << core->count;
			core->groups[core->count] = core->group_count;
			core->channels[core->count++] = (uint8_t)channel;
			run->reads_every_call |= event_is_named(&plan->list->events[*member]);
		}
		core->group_count++;
	}
	return true;
}

static bool add_software(struct patch_run *run, const struct counter_plan *plan, size_t index)
{
	struct live_settings *meter = &run->meter;
	const struct event *event = &plan->list->events[index];
	size_t channel = FIRST_EVENT_CHANNEL + index;
	if (event_is_clock(event) && plan->can_see_switches) {
		meter->clocks |= UINT64_C(1) << channel;
	} else if (event->source == SOURCE_SWITCHES) {
		meter->switches |= UINT64_C(1) << channel;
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
	run->groups = counter_plan_pass(plan, tracee->options.pass, 0);
	if (!add_core(run, plan, tracee->calibration->natures))
		return text_format("over %d hardware events, or %d groups, can be read only at a stop",
				   MAX_CORE_COUNTERS, MAX_CORE_GROUPS);
	return NULL;
}

void settings_describe(const struct patch_run *run, const struct account_settings *account, struct runtime_space *space,
		       uint64_t address)
{
	struct runtime_space *theirs = (struct runtime_space *)address;
	space->meter = run->meter;
	space->core = run->core;
	space->cost_after_reading = run->cost_after_reading;
	space->reads_every_call = run->reads_every_call;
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

size_t settings_counter_of(const struct patch_run *run, size_t event)
{
	size_t counter = 0;
	while (run->core.channels[counter] != FIRST_EVENT_CHANNEL + event)
		counter++;
	return counter;
}

void settings_clear_pages(struct runtime_counters *counters, uint64_t address)
{
	_Static_assert(sizeof counters->blank_page >= offsetof(struct perf_event_mmap_page, __reserved),
		       "it has every field");
	for (size_t i = 0; i < MAX_CORE_COUNTERS; i++)
		for (size_t kind = 0; kind < MAX_CORE_KINDS; kind++)
			counters->pages[i][kind] =
				(const void *)(address + offsetof(struct runtime_counters, blank_page));
}
