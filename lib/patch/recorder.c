#include "patch/recorder.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "patch/bench.h"
#include "tracee/address_space.h"

static bool is_fault_count(const struct event *event)
{
	return event_is_generic(event, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS) ||
	       event_is_generic(event, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN) ||
	       event_is_generic(event, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ);
}

static struct clock_pair read_clocks(void)
{
	struct clock_pair best = { 0 };
	for (uint64_t attempt = 0, narrowest = UINT64_MAX; attempt < 3; attempt++) {
		uint64_t before = arch_ticks(), time = clock_now(), width = arch_ticks() - before;
		if (width < narrowest)
			best = (struct clock_pair){ before + width / 2, time };
		narrowest = LESSER(narrowest, width);
	}
	return best;
}

// The kernel moves to another source when it finds that the cores' counters disagree.
static bool has_steady_ticks(void)
{
	SCOPED(free)
	char *sources = file_read_setting("/sys/devices/system/clocksource/clocksource0/available_clocksource");
	return sources && strstr(sources, arch.clock_source);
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

static void add_core(struct recorder *recorder, const struct counter_plan *plan, size_t pass)
{
	recorder->core = only_core_group(plan, pass);
	recorder->core_counters = recorder->core ? arrlenu(recorder->core->members) : 0;
	if (!recorder->core)
		recorder->refusal = text_copy(
			"hardware events that take turns, or are on several kinds of core, can be read only at a stop");
	else if (!bench_try_core(recorder, plan))
		recorder->refusal =
			text_format("the hardware counters cannot be read from user space here, which takes %s",
				    arch.user_read_setting);
}

void recorder_init(struct recorder *recorder, const struct counter_plan *plan, size_t pass)
{
	struct clock_pair now = read_clocks();
	*recorder = (struct recorder){ .counters = plan->can_see_switches,
				       .first_ticks = now.ticks,
				       .first_time = now.time,
				       .stub_nanoseconds = NAN };
	if (!arch_has_stubs() || !has_steady_ticks())
		recorder->refusal =
			text_copy("stubs need a steady clock in the CPU, and on x86 Linux 5.9 and FSGSBASE");
	for (size_t i = 0; i < arrlenu(plan->list->events) && !recorder->refusal; i++) {
		const struct event *event = &plan->list->events[i];
		if (!plan->countable[i] || event->source == SOURCE_CORE ||
		    (recorder->counters && (event_is_clock(event) || event->source == SOURCE_SWITCHES)))
			continue;
		if (is_fault_count(event) && recorder->counters && recorder->counters < MAX_RING_COUNTERS)
			recorder->events[recorder->counters++] = i;
		else
			recorder->refusal = text_format("%s can be read only at a stop", event->key);
	}
	if (!recorder->refusal && counter_plan_core_groups(plan))
		add_core(recorder, plan, pass);
}

void recorder_release(struct recorder *recorder)
{
	bench_release(recorder);
	arrfree(recorder->sites);
	free(recorder->refusal);
}

uint32_t recorder_enrol(struct recorder *recorder, const struct breakpoint *breakpoint, struct stub_request request,
			struct extra_work before, struct extra_work after)
{
	struct recorded_site recorded = { .site = breakpoint->site,
					  .insn = breakpoint->insn,
					  .has_return = request.needs_return,
					  .spill = arch_stub_spill(request) };
	if (recorder->core) {
		uint8_t code[STUB_MAX_SIZE];
		struct stub_layout layout = arch_write_stub(request, code);
		recorded.lead = extra_work_plus(before, 1, arch_stub_work(request, layout.reads[0]));
		recorded.whole =
			extra_work_plus(extra_work_plus(before, 1, after), 1, arch_stub_work(request, layout.size));
	}
	arrput(recorder->sites, recorded);
	return (uint32_t)arrlen(recorder->sites) - 1;
}

struct clock_pair recorder_calibrate(struct recorder *recorder)
{
	enum { NANOSECONDS_BETWEEN = 2000 * 1000 };
	struct clock_pair now = read_clocks();
	recorder->tick_nanoseconds =
		(double)(now.time - recorder->first_time) / (double)(now.ticks - recorder->first_ticks);
	if (now.time < recorder->benched_at + NANOSECONDS_BETWEEN)
		return now;
	recorder->benched_at = now.time;
	double cost = bench_stub_ticks(recorder) * recorder->tick_nanoseconds;
	if (isnan(cost))
		cost = isnan(recorder->stub_nanoseconds) ? 0 : recorder->stub_nanoseconds;
	recorder->stub_nanoseconds =
		isnan(recorder->stub_nanoseconds) ? cost : (3 * recorder->stub_nanoseconds + cost) / 4;
	return now;
}
