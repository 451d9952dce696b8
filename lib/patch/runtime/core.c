#include "patch/runtime/core.h"

#include "account/host.h"
#include "base/clock.h"

#define NOT_INLINED static __attribute__((noinline))

// Reading on demand may take a tenth of the run and a little more. Past the overdraft, not even a first call is read.
enum { BUDGET_SHARE = 10, ALLOWANCE = 20 * 1000 * 1000, OVERDRAFT = 80 * 1000 * 1000, MOST_SAVED = 1000 * 1000 * 1000 };
enum { STOPS_TO_CALIBRATE = 3 };

typedef const volatile struct perf_event_mmap_page *event_page;

static uint32_t sum_locks(const struct runtime_block *block)
{
	const struct core_settings *settings = &block->space->core;
	uint32_t locks = 0;
	for (size_t i = 0; i < settings->count; i++)
		for (size_t kind = 0; kind < settings->kind_count; kind++)
			locks += ((event_page)block->counters.pages[i][kind])->lock;
	return locks;
}

// By the protocol of perf_event_mmap_page. An event has an index only while it is on a counter, and so on one kind of
// core at most. This retires the same whichever are.
NOT_INLINED bool try_to_read(const struct runtime_block *block, struct core_reading *out)
{
	const struct core_settings *settings = &block->space->core;
	uint32_t locks = sum_locks(block);
	for (size_t i = 0; i < settings->count; i++) {
		uint64_t offset = 0;
		uint32_t index = 0, width = 0;
		for (size_t kind = 0; kind < settings->kind_count; kind++) {
			event_page page = block->counters.pages[i][kind];
			uint32_t own = page->index, has_index = (uint32_t)(-(uint64_t)own >> 32);
			__asm__("" : "+r"(has_index)); // Or the compiler might make a branch of it.
			index |= own;
			width |= page->pmc_width & has_index;
			offset += (uint64_t)page->offset;
		}
		out->counts[i] = arch_read_counter(index, (uint16_t)width) + offset;
	}
	return locks == sum_locks(block);
}

// Each attempt retires the same too, which calibration measures by demanding more than one.
NOT_INLINED void read_counters(struct runtime_block *block, struct core_reading *out)
{
	volatile uint32_t attempts = 0, is_done = !block->has_counters;
	if (block->space->core.access == ACCESS_STOP) {
		block->request = REQUEST_READ;
		block->arguments[0] = out != &block->counters.first;
		arch_request();
		return;
	}
	while (!is_done) {
		attempts = attempts + 1;
		uint32_t is_whole = try_to_read(block, out);
		is_done = is_whole & (attempts >= block->space->least_attempts);
	}
	out->attempts = attempts;
}

void core_read_first(struct runtime_block *block)
{
	read_counters(block, &block->counters.first);
}

void core_read_last(struct runtime_block *block)
{
	read_counters(block, &block->counters.meter.reading);
}

// Most virtual machines do not say.
static uint64_t time_since_update(event_page page)
{
	if (!page->cap_user_time)
		return 0;
	uint64_t ticks = arch_ticks();
	if (page->cap_user_time_short)
		ticks = page->time_cycles + ((ticks - page->time_cycles) & page->time_mask);
	return page->time_offset + (uint64_t)((unsigned __int128)ticks * page->time_mult >> (page->time_shift % 64));
}

// The page for another kind of core is not kept up to date, but then its time of running does not change.
static bool try_to_time(const struct runtime_block *block, size_t group, struct core_times *out)
{
	const struct core_settings *settings = &block->space->core;
	const struct perf_event_mmap_page *const *pages = block->counters.pages[settings->leaders[group]];
	event_page newest = pages[0];
	uint32_t locks = 0;
	out->running[group] = 0;
	for (size_t kind = 0; kind < settings->kind_count; kind++) {
		event_page page = pages[kind];
		locks += page->lock;
		out->running[group] += page->time_running;
		if (page->index)
			out->kind = (uint32_t)kind;
		if (page->index || (!newest->index && page->time_enabled > newest->time_enabled))
			newest = page;
	}
	uint64_t since = time_since_update(newest);
	bool is_active = newest->index;
	out->enabled[group] = newest->time_enabled + since;
	out->running[group] += is_active ? since : 0;
	out->active = is_active ? out->active | 1U << group : out->active & ~(1U << group);
	for (size_t kind = 0; kind < settings->kind_count; kind++)
		locks -= ((event_page)pages[kind])->lock;
	return !locks;
}

static void read_times(const struct runtime_block *block, struct core_times *out)
{
	const struct core_settings *settings = &block->space->core;
	for (size_t group = 0; settings->access != ACCESS_STOP && group < settings->group_count; group++)
		while (!try_to_time(block, group, out))
			continue;
}

void core_start(struct runtime_block *block)
{
	struct runtime_counters *counters = &block->counters;
	const struct core_settings *settings = &block->space->core;
	for (size_t stop = 0; settings->access == ACCESS_STOP && stop < STOPS_TO_CALIBRATE; stop++) {
		core_read_last(block);
		core_read_first(block);
		for (size_t i = 0; i < settings->count; i++) {
			uint64_t cost = counters->first.counts[i] - counters->meter.reading.counts[i],
				 *least = &counters->meter.stop_costs[i];
			*least = !*least || (cost && cost < *least) ? cost : *least;
		}
	}
}

static void take(struct runtime_block *block, struct core_interval *interval, uint64_t *channels)
{
	read_times(block, &block->counters.times);
	interval->reading = &block->counters.first;
	interval->times = &block->counters.times;
	interval->stop_counts = block->counters.stop_counts;
	core_meter_read(&block->counters.meter, &block->space->core, interval, channels);
}

void core_take_interval(struct runtime_block *block, const struct runtime_site *site)
{
	const int8_t *after = block->counters.after;
	take(block,
	     &(struct core_interval){ .duration = block->meter.on_cpu_lately,
				      .instructions = site->before[0] + after[0] + site->follows_pad,
				      .branches = site->before[1] + after[1] },
	     block->meter.channels);
}

void core_skip(struct runtime_block *block, bool has_times)
{
	struct runtime_counters *counters = &block->counters;
	for (size_t i = 0; i < block->space->core.count; i++)
		counters->meter.stop_counts[i] = counters->stop_counts[i];
	if (has_times || block->space->core.access == ACCESS_STOP)
		return;
	read_times(block, &counters->meter.times);
}

void core_add_work(struct runtime_block *block, int instructions, int branches)
{
	core_meter_add_work(&block->counters.meter, &block->space->core, instructions, branches, block->meter.channels);
}

void core_charge(const struct runtime_block *block, uint64_t fine)
{
	__atomic_fetch_add(&block->space->family.settings.run->read_time, fine >> FINE_BITS, __ATOMIC_RELAXED);
}

enum read_budget host_read_budget(const struct account_thread *thread)
{
	const struct runtime_block *block = thread->host;
	struct run_counts *run = thread->family->settings.run;
	uint64_t allowed = excess(thread->wall, block->clock.first_time) / BUDGET_SHARE + ALLOWANCE,
		 forfeit = __atomic_load_n(&run->read_forfeit, __ATOMIC_RELAXED),
		 spent = __atomic_load_n(&run->read_time, __ATOMIC_RELAXED) + forfeit;
	if (allowed > spent + MOST_SAVED) // A server that has been idle would otherwise be slowed for minutes.
		__atomic_store_n(&run->read_forfeit, forfeit + allowed - spent - MOST_SAVED, __ATOMIC_RELAXED);
	return spent <= allowed || block->space->reads_every_call ? BUDGET_AMPLE
	       : spent <= allowed + OVERDRAFT			  ? BUDGET_SPENT
								  : BUDGET_OVERDRAWN;
}

void host_close_gap(struct account_thread *thread)
{
	struct runtime_block *block = thread->host;
	if (block->counters.has_read)
		return;
	uint64_t began = arch_ticks();
	struct core_interval gap = block_gap(&block->counters, thread, block->meter.off_cpu);
	core_read_first(block);
	take(block, &gap, thread->gap_counts);
	thread->gap_counts[CHANNEL_TIME]++;
	block->counters.has_read = thread->has_worked = true;
	core_charge(block, live_fine_time(&block->clock, arch_ticks()) - live_fine_time(&block->clock, began));
}
