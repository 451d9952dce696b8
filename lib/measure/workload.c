#include "measure/workload.h"

#include "arch/loops.h"
#include "base/clock.h"
#include "base/containers.h"
#include "base/descriptor.h"
#include "base/text.h"
#include "profile/median.h"

#include <link.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	FEWEST_CALLS = 20,
	FEWEST_TIMED = 9,
	BATCHES = 2048,
	LONGEST_MILLISECONDS = 10000,
	SLEEP_NANOSECONDS = 300 * 1000
};
// 32 MB, which is far more than any second-level cache.
enum { LINE_SIZE = 64, CHAIN_LINES = 1 << 19 };

struct worker {
	struct workload workload;
	struct workload_report report;
	char *chain;
	void *link;
	uint64_t seed;
};

static char *map_pages(size_t size)
{
	char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	return memory == MAP_FAILED ? NULL : memory;
}

// A congruential generator with a full period orders the lines in one cycle, which no prefetcher can follow.
static char *make_chain(void)
{
	char *lines = map_pages((size_t)CHAIN_LINES * LINE_SIZE);
	for (size_t i = 0; lines && i < CHAIN_LINES; i++)
		*(char **)(lines + i * LINE_SIZE) = lines + (i * 1664525 + 1013904223) % CHAIN_LINES * LINE_SIZE;
	return lines;
}

static bool touch(void)
{
	size_t page = (size_t)getpagesize(), size = TOUCHED_PAGES * page;
	char *memory = map_pages(size);
	if (!memory)
		return false;
	madvise(memory, size, MADV_NOHUGEPAGE);
	arch_loop_touch(memory, page, TOUCHED_PAGES);
	return munmap(memory, size) == 0;
}

static void move(struct worker *worker)
{
	unsigned other = worker->workload.cpus[sched_getcpu() == (int)worker->workload.cpus[0]];
	cpu_set_t set;
	CPU_ZERO(&set);
	CPU_SET(other, &set);
	arch_loop_syscall(0, sizeof set, (uintptr_t)&set, SYS_sched_setaffinity, SYSCALL_TURNS);
	worker->report.moves += sched_getcpu() == (int)other;
}

// The calls of the loops for top-down take some hundred microseconds, beside which the probes are nothing.
static bool call(struct worker *worker)
{
	static const struct timespec pause = { 0, SLEEP_NANOSECONDS };
	switch (worker->workload.kind) {
	case WORKLOAD_LEAF:
		arch_loop_leaf();
		break;
	case WORKLOAD_NESTED:
		arch_loop_outer();
		break;
	case WORKLOAD_SPIN:
		arch_loop_spin(SPIN_TURNS);
		break;
	case WORKLOAD_TOUCH:
		return touch();
	case WORKLOAD_SLEEP:
		arch_loop_syscall((uintptr_t)&pause, 0, 0, SYS_nanosleep, SYSCALL_TURNS);
		break;
	case WORKLOAD_MOVE:
		move(worker);
		break;
	case WORKLOAD_CHASE:
		worker->link = arch_loop_chase(worker->link, 10000);
		break;
	case WORKLOAD_GUESS:
		worker->seed = arch_loop_guess(worker->seed, 100000);
		break;
	case WORKLOAD_DIVIDE:
		arch_loop_divide(200000);
		break;
	case WORKLOAD_ADD:
		arch_loop_add(200000);
		break;
	default:
		arch_loop_jump(2000);
	}
	return true;
}

// A batch doubles until reading the clock does not matter, and stays so short that few are preempted.
// Only the second half of the run is timed, since costly counters are read for every call at first.
static bool call_in_batches(struct worker *worker)
{
	uint64_t duration = worker->workload.milliseconds * UINT64_C(1000000), now = clock_now(), end = now + duration;
	SCOPED(array_free) double *times = NULL;
	for (uint64_t size = 1; now < end || worker->report.calls < FEWEST_CALLS || arrlen(times) < FEWEST_TIMED;) {
		uint64_t began = now;
		for (uint64_t i = 0; i < size; i++)
			if (!call(worker))
				return false;
		now = clock_now();
		worker->report.calls += (double)size;
		if (now - began < duration / BATCHES)
			size *= 2;
		else if (now + duration / 2 >= end)
			arrput(times, (double)(now - began) / (double)size);
	}
	worker->report.call_time = median_of(times);
	return true;
}

bool workload_run(struct workload workload, struct workload_report *out)
{
	struct worker worker = { .workload = workload, .seed = 1 };
	struct rusage before, after;
	if (workload.kind == WORKLOAD_CHASE && !(worker.link = worker.chain = make_chain()))
		return false;
	getrusage(RUSAGE_THREAD, &before);
	bool done = call_in_batches(&worker);
	getrusage(RUSAGE_THREAD, &after);
	if (worker.chain)
		munmap(worker.chain, (size_t)CHAIN_LINES * LINE_SIZE);
	*out = worker.report;
	out->waits = (double)(after.ru_nvcsw - before.ru_nvcsw);
	out->preempted = (double)(after.ru_nivcsw - before.ru_nivcsw);
	return done;
}

char **workload_command(struct workload workload, int fd)
{
	const unsigned numbers[] = { workload.kind, workload.milliseconds, workload.cpus[0], workload.cpus[1],
				     (unsigned)fd };
	char **words = NULL;
	arrput(words, text_copy("/proc/self/exe"));
	arrput(words, text_copy(WORKLOAD_COMMAND));
	for (size_t i = 0; i < COUNT_OF(numbers); i++)
		arrput(words, text_format("%u", numbers[i]));
	arrput(words, NULL);
	return words;
}

bool workload_serve(char **arguments)
{
	static const uint64_t limits[] = { WORKLOAD_COUNT, LONGEST_MILLISECONDS, CPU_SETSIZE, CPU_SETSIZE, INT32_MAX };
	uint64_t numbers[COUNT_OF(limits)];
	for (size_t i = 0; i < COUNT_OF(limits); i++)
		if (!arguments[i] || !text_to_u64(arguments[i], 10, &numbers[i]) || numbers[i] >= limits[i])
			return false;
	struct workload workload = { (enum workload_kind)numbers[0],
				     (unsigned)numbers[1],
				     { (unsigned)numbers[2], (unsigned)numbers[3] } };
	struct workload_report report;
	return workload_run(workload, &report) &&
	       descriptor_write((int)numbers[4], (const char *)&report, sizeof report) == 0;
}

// The program itself is listed first.
static int note_bias(struct dl_phdr_info *object, size_t size, void *bias)
{
	(void)size;
	*(uintptr_t *)bias = object->dlpi_addr;
	return 1;
}

char *workload_region(enum workload_kind kind)
{
	const uintptr_t functions[WORKLOAD_COUNT] = {
		[WORKLOAD_LEAF] = (uintptr_t)arch_loop_leaf,	 [WORKLOAD_NESTED] = (uintptr_t)arch_loop_outer,
		[WORKLOAD_SPIN] = (uintptr_t)arch_loop_spin,	 [WORKLOAD_TOUCH] = (uintptr_t)arch_loop_touch,
		[WORKLOAD_SLEEP] = (uintptr_t)arch_loop_syscall, [WORKLOAD_MOVE] = (uintptr_t)arch_loop_syscall,
		[WORKLOAD_CHASE] = (uintptr_t)arch_loop_chase,	 [WORKLOAD_GUESS] = (uintptr_t)arch_loop_guess,
		[WORKLOAD_DIVIDE] = (uintptr_t)arch_loop_divide, [WORKLOAD_ADD] = (uintptr_t)arch_loop_add,
		[WORKLOAD_JUMP] = (uintptr_t)arch_loop_jump,
	};
	uintptr_t bias = 0;
	dl_iterate_phdr(note_bias, &bias);
	return text_format("0x%jx", (uintmax_t)(functions[kind] - bias));
}
