#include "patch/calibrate.h"

#include "base/text.h"
#include "meter/read_cost.h"
#include "patch/local_runtime.h"
#include "patch/settings.h"

#include <errno.h>

enum { CALLS = 48, COUNTED_CALLS = 16, WARM_UP_CALLS = 8 };

static void time_crossings(const struct local_runtime *local, struct patch_run *run)
{
	struct live_settings *meter = &run->meter;

	local_runtime_call(local, local->slow, WARM_UP_CALLS);
	meter->cost_after_skipping = (int32_t)local_runtime_time(local, local->slow, UINT32_MAX, CALLS).unsubtracted;
	local->space->work_period = 0;
	struct crossing_times usual = local_runtime_time(local, local->quiet, UINT32_MAX, CALLS),
			      timed = local_runtime_time(local, local->quiet, 1, CALLS);
	meter->cost_after_rereading = (int32_t)timed.unsubtracted;
	meter->usual_cost = (int32_t)usual.whole;
	meter->usual_work = (int32_t)(timed.whole - timed.unsubtracted);
	run->crossing_cost = (double)usual.whole / (1 << FINE_BITS);
}

bool calibrate_runtime(struct patch_run *run, const struct tracee *tracee)
{
	run->meter.clock.tick_scale = settings_tick_scale(run);
	SCOPED(local_runtime_destroy) struct local_runtime *local = local_runtime_create(run, tracee);
	if (local)
		time_crossings(local, run);
	return local;
}

// One group on one kind of core, with the pinned group beside it as in the program.
struct group_calibration {
	struct patch_run *run;
	const struct tracee *tracee;
	size_t group, kind;
	struct local_runtime *local;
	struct core_costs costs;
};

static int open_group(struct group_calibration *on)
{
	const struct counter_plan *plan = on->tracee->options.plan;
	const struct counter_group *pinned = counter_plan_pinned(plan), *group = on->run->groups[on->group];
	if (!(on->local = local_runtime_create(on->run, on->tracee)))
		return errno;
	memset(on->local->space->core.costs, 0, sizeof on->local->space->core.costs);
	struct live_settings *meter = &on->local->space->meter;
	meter->usual_work = meter->cost_after_rereading = meter->cost_after_skipping =
		on->local->space->cost_after_reading = 0;
	int errnum =
		pinned && pinned != group ? local_runtime_add_group(on->local, on->run, plan, pinned, on->kind) : 0;
	return errnum ? errnum : local_runtime_add_group(on->local, on->run, plan, group, on->kind);
}

// Where a hypervisor intercepts the instruction, a crossing takes much longer with the pages than without.
static enum core_access choose_access(const struct group_calibration *on)
{
	struct runtime_counters *counters = &on->local->block->counters;
	struct core_settings *core = &on->run->core;
	size_t mapped = 0;
	for (size_t i = 0; i < core->count; i++) {
		const struct perf_event_mmap_page *page = counters->pages[i][on->kind];
		if (page == (const void *)counters->blank_page)
			continue;
		if (!arch_readable_bits(page))
			return ACCESS_STOP;
		on->local->space->core.mask = core->mask &= arch_readable_bits(page);
		mapped++;
	}
	if (on->run->read_cost > 0) // An earlier group has told.
		return ACCESS_DIRECT;
	double with = (double)local_runtime_time(on->local, on->local->slow, UINT32_MAX, 1).whole;
	settings_clear_pages(counters, (uintptr_t)counters);
	double without = (double)local_runtime_time(on->local, on->local->slow, UINT32_MAX, 1).whole;
	double crossing = fmax(with - without, 1) / (1 << FINE_BITS);
	on->run->read_cost = 2 * crossing;
	return reads_are_costly(crossing / (double)mapped) ? ACCESS_SLOW : ACCESS_DIRECT;
}

// In fine units. Interrupts add to a few of the samples.
static int64_t typical(uint64_t samples[COUNTED_CALLS], bool is_exact)
{
	enum { KEPT = COUNTED_CALLS * 3 / 4 };
	uint64_t sum = 0;
	qsort(samples, COUNTED_CALLS, sizeof *samples, compare_leading_u64);
	for (size_t i = 0; i < KEPT; i++)
		sum += is_exact ? samples[COUNTED_CALLS / 4] : samples[i];
	return (int64_t)((sum << FINE_BITS) / KEPT);
}

// What lies between the two stubs of a call, by counter. Returns its time.
static int64_t count_between(const struct group_calibration *on, uint32_t attempts, int64_t *costs)
{
	const struct local_runtime *local = on->local;
	const struct core_settings *core = &on->run->core;
	uint64_t counts[MAX_CORE_COUNTERS][COUNTED_CALLS], times[COUNTED_CALLS];
	local->space->least_attempts = attempts;
	local_runtime_call(local, local->slow, 2);
	uint64_t *totals = event_totals(local->block->account.sums[0]->events);
	for (size_t call = 0; call < COUNTED_CALLS; call++) {
		memset(totals, 0, on->run->meter.channel_count * sizeof *totals);
		local_runtime_call(local, local->slow, 1);
		times[call] = totals[CHANNEL_TIME];
		for (size_t i = 0; i < core->count; i++)
			counts[i][call] = totals[core->channels[i]];
	}
	for (size_t i = 0; i < core->count; i++) {
		bool is_work = (core->instructions | core->branches) >> i & 1;
		costs[i] = typical(counts[i], is_work);
		on->run->has_uneven_work |= is_work && counts[i][COUNTED_CALLS / 4] != counts[i][COUNTED_CALLS / 2];
	}
	return typical(times, false);
}

// What a crossing that reads nothing adds. Reading from here adds the same to few calls as to many.
static void count_unread(const struct group_calibration *on, const uint8_t *function, size_t calls, int64_t *costs)
{
	const struct local_runtime *local = on->local;
	const struct core_settings *core = &on->run->core;
	int64_t counts[3][MAX_CORE_COUNTERS];
	for (size_t round = 0; round < COUNT_OF(counts); round++) {
		local_runtime_call(local, function, round == 2 ? WARM_UP_CALLS + calls : WARM_UP_CALLS);
		counters_read(local->counters, local->values);
		for (size_t i = 0; i < core->count; i++)
			counts[round][i] = (int64_t)local->values[core->channels[i] - FIRST_EVENT_CHANNEL];
	}
	for (size_t i = 0; i < core->count; i++) {
		int64_t more = counts[2][i] - 2 * counts[1][i] + counts[0][i];
		costs[i] = GREATER(more, INT64_C(0)) * (1 << FINE_BITS) / (int64_t)(2 * calls);
	}
}

static void count_costs(struct group_calibration *on)
{
	struct patch_run *run = on->run;
	struct core_costs *costs = &on->costs;
	if (run->core.access != ACCESS_STOP)
		count_between(on, 2, costs->retry);
	run->cost_after_reading = (int32_t)count_between(on, 1, costs->between);
	if (run->core.access != ACCESS_DIRECT) {
		on->local->space->family.settings.reads_on_demand = false;
		count_unread(on, on->local->quiet, (size_t)4 * CALLS, costs->quiet);
		count_unread(on, on->local->slow, COUNTED_CALLS, costs->slow);
		time_crossings(on->local, run);
	} else {
		run->meter.cost_after_skipping = run->cost_after_reading;
		run->crossing_cost = (double)run->cost_after_reading / (1 << FINE_BITS);
	}
	// The pinned group's are taken from beside another. Until a kind of core has been tried, it has the costs of
	// the last.
	for (size_t i = 0; i < run->core.count; i++) {
		if (run->core.groups[i] != on->group && !run->groups[run->core.groups[i]]->is_pinned)
			continue;
		for (size_t kind = 0; kind < run->core.kind_count; kind++) {
			struct core_costs *kept = &run->core.costs[kind];
			if (kind != on->kind && kept->between[i])
				continue;
			kept->between[i] = costs->between[i];
			kept->retry[i] = run->core.access == ACCESS_STOP ? 0 : costs->retry[i] - costs->between[i];
			kept->quiet[i] = costs->quiet[i];
			kept->slow[i] = costs->slow[i];
		}
	}
}

// Each group is tried on each kind of core where perforate may run. Returns 0 or an errno.
static int try_each(struct patch_run *run, const struct tracee *tracee, bool is_choosing, enum core_access *access)
{
	const struct counter_plan *plan = tracee->options.plan;
	cpu_set_t usual;
	bool moves = run->core.kind_count > 1 && sched_getaffinity(0, sizeof usual, &usual) == 0;
	int errnum = 0;
	// The fastest kind comes last, and gives the times.
	for (size_t kind = run->core.kind_count; !errnum && kind--;) {
		if (moves && sched_setaffinity(0, sizeof usual, &plan->list->cores.each[kind].cpus) != 0)
			continue;
		for (size_t group = 0; !errnum && group < arrlenu(run->groups); group++) {
			struct group_calibration on = { .run = run, .tracee = tracee, .group = group, .kind = kind };
			if (!counter_group_runs_on(plan, run->groups[group], kind))
				continue;
			// It is tried beside each of the others, and alone would give too low a cost.
			if (is_choosing && run->groups[group]->is_pinned && arrlen(run->groups) > 1)
				continue;
			errnum = open_group(&on);
			enum core_access found = !errnum && is_choosing ? choose_access(&on) : ACCESS_DIRECT;
			*access = GREATER(*access, found);
			if (!errnum && !is_choosing)
				count_costs(&on);
			local_runtime_destroy(on.local);
		}
	}
	if (moves)
		sched_setaffinity(0, sizeof usual, &usual);
	return errnum;
}

char *calibrate_with_counters(struct patch_run *run, const struct tracee *tracee)
{
	enum core_access access = ACCESS_DIRECT;
	SCOPED(kernel_close_event) int holder = counter_hold_pmu();
	run->meter.clock.tick_scale = settings_tick_scale(run);
	// Some events cannot even be opened for reading in user mode.
	run->core.access = try_each(run, tracee, true, &access) ? ACCESS_STOP : access;
	if (run->core.access == ACCESS_STOP)
		run->core.mask = UINT64_MAX;
	// A trap reads them with one stop, and the runtime would take two.
	if (run->core.access == ACCESS_STOP && run->reads_every_call)
		return text_format("programs may not read the hardware counters here; to allow it: %s",
				   arch.user_read_setting);
	int errnum = try_each(run, tracee, false, &access);
	if (errnum || isnan(run->crossing_cost))
		return text_format("perforate could not try the hardware counters on its own thread (%s)",
				   strerror(errnum ? errnum : EINVAL));
	return NULL;
}
