#include "patch/bench.h"

#include "counter/kernel.h"

#include <math.h>
#include <signal.h>
#include <sys/mman.h>

enum { CODE_SIZE = 64 << 10, WARM_UP_CALLS = 16, CALLS = 48, KEPT = CALLS * 7 / 8, ATTEMPTS = 3 };
enum { BENCH_SIZE = CODE_SIZE + DIRECTORY_SIZE + RING_STRIDE };

struct bench {
	uint8_t *code;
	struct ring_header *ring; // Follows the code and a directory.
	struct stub_request request;
	int *fds; // array: the CPU's counters
};

static bool make_bench(struct recorder *recorder)
{
	uint8_t *code = mmap(NULL, BENCH_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (code == MAP_FAILED)
		return false;
	struct bench *bench = recorder->bench = NEW(struct bench);
	*bench = (struct bench){ code, (struct ring_header *)(code + CODE_SIZE + DIRECTORY_SIZE),
				 recorder_request(recorder), NULL };
	bench->request.zone = (uintptr_t)bench->ring;
	bench->request.red_zone_is_dead = true;
	arch_write_empty_call(bench->request, code);
	if (mprotect(code, CODE_SIZE, PROT_READ | PROT_EXEC) != 0)
		bench_release(recorder);
	return recorder->bench;
}

void bench_release(struct recorder *recorder)
{
	struct bench *bench = TAKE(recorder->bench);
	if (!bench)
		return;
	munmap(bench->code, BENCH_SIZE);
	FOR_EACH(fd, bench->fds)
		kernel_close_event(*fd);
	arrfree(bench->fds);
	free(bench);
}

static struct perf_event_mmap_page *core_page(const struct bench *bench, size_t index)
{
	return (struct perf_event_mmap_page *)((uint8_t *)bench->ring + RING_CORE_PAGES + index * RING_COUNTER_SIZE);
}

static const struct ring_record *record_of(const struct bench *bench, size_t call, bool is_exit)
{
	size_t size = ring_record_size(bench->request.counters, bench->request.core_counters);
	return (const struct ring_record *)((const uint8_t *)(bench->ring + 1) +
					    (2 * (WARM_UP_CALLS + call) + is_exit) * size);
}

static bool run_once(const struct bench *bench)
{
	struct ring_header *ring = bench->ring;
	ring->next = (uintptr_t)(ring + 1);
	ring->limit = ring->stack_size = UINT64_MAX;
	ring->switch_limit = 1;
	ring->idle_time = core_page(bench, 0)->time_enabled - core_page(bench, 0)->time_running;
	arch_run_empty_calls(bench->code, ring, WARM_UP_CALLS + CALLS);
	return ring->next == (uintptr_t)record_of(bench, CALLS, false);
}

// A stub traps when perforate is switched out in the middle of reading the CPU's counters.
static bool run(const struct bench *bench)
{
	struct sigaction action = { .sa_sigaction = arch_abandon_empty_call, .sa_flags = SA_SIGINFO }, former;
	sigset_t trap, mask;
	bool whole = false;
	if (!bench->fds)
		return run_once(bench);
	sigemptyset(&trap);
	sigaddset(&trap, SIGTRAP);
	sigaction(SIGTRAP, &action, &former);
	sigprocmask(SIG_UNBLOCK, &trap, &mask);
	for (int attempt = 0; attempt < ATTEMPTS && !whole; attempt++)
		whole = run_once(bench);
	sigprocmask(SIG_SETMASK, &mask, NULL);
	sigaction(SIGTRAP, &former, NULL);
	return whole;
}

// Sorted: what each call took in ticks, or with `member` from 0 up, in that count.
static void gather(const struct recorder *recorder, ptrdiff_t member, uint64_t costs[CALLS])
{
	for (size_t i = 0; i < CALLS; i++) {
		const struct ring_record *in = record_of(recorder->bench, i, false),
					 *out = record_of(recorder->bench, i, true);
		costs[i] = member < 0 ? out->ticks - in->ticks
				      : (ring_core_counts(out, recorder->counters)[member] -
					 ring_core_counts(in, recorder->counters)[member]) &
						recorder->core_costs.mask;
	}
	qsort(costs, CALLS, sizeof *costs, compare_leading_u64);
}

// The clock may be coarser than a stub is, so this is a mean, without outliers.
static double mean_cost(const struct recorder *recorder, ptrdiff_t member)
{
	uint64_t costs[CALLS], sum = 0;
	gather(recorder, member, costs);
	for (size_t i = 0; i < KEPT; i++)
		sum += costs[i];
	return (double)sum / KEPT;
}

double bench_stub_ticks(struct recorder *recorder)
{
	if ((!recorder->bench && !make_bench(recorder)) || !run(recorder->bench))
		return NAN;
	for (size_t i = 0; i < recorder->core_counters; i++)
		recorder->core_costs.means[i] = mean_cost(recorder, (ptrdiff_t)i);
	return mean_cost(recorder, -1);
}

static bool open_core(struct recorder *recorder, const struct event_list *list)
{
	struct bench *bench = recorder->bench;
	for (size_t i = 0; i < recorder->core_counters; i++) {
		struct perf_event_attr attr =
			event_attr_on(list, &list->events[recorder->core->members[i]], list->cores.each);
		attr.disabled = !i;
		arch_ask_to_read(&attr);
		int fd = kernel_open_event(&attr, 0, bench->fds ? bench->fds[0] : -1);
		if (fd < 0)
			return false;
		arrput(bench->fds, fd);
		if (!kernel_map_event(fd, core_page(bench, i)))
			return false;
	}
	bool readable = bench->fds && kernel_enable_group(bench->fds[0]);
	for (size_t i = 0; readable && i < recorder->core_counters; i++) {
		recorder->core_costs.mask = arch_readable_bits(core_page(bench, i));
		readable = recorder->core_costs.mask;
	}
	return readable;
}

// Where a CPU or a hypervisor counts otherwise than the stub's code says, its share could not be removed exactly.
static bool counts_own_work(const struct recorder *recorder, const struct event_list *list, struct extra_work work)
{
	for (size_t i = 0; i < recorder->core_counters; i++) {
		const struct event *event = &list->events[recorder->core->members[i]];
		bool is_instructions = event_is_generic(event, PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS),
		     is_branches = event_is_generic(event, PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS);
		uint64_t costs[CALLS];
		gather(recorder, (ptrdiff_t)i, costs);
		if ((is_instructions || is_branches) && event->attr.exclude_kernel &&
		    costs[CALLS / 2] != (uint64_t)(is_branches ? work.branches : work.instructions))
			return false;
	}
	return true;
}

bool bench_try_core(struct recorder *recorder, const struct counter_plan *plan)
{
	uint8_t code[STUB_MAX_SIZE];
	if (!make_bench(recorder) || !open_core(recorder, plan->list))
		return false;
	struct stub_request request = recorder->bench->request;
	struct stub_layout layout = arch_write_stub(request, code);

	if (recorder->core_counters > 1)
		recorder->core_costs.read_instructions = arch_stub_work(request, layout.reads[1]).instructions -
							 arch_stub_work(request, layout.reads[0]).instructions;
	return !isnan(bench_stub_ticks(recorder)) &&
	       counts_own_work(recorder, plan->list, arch_stub_work(request, layout.size));
}
