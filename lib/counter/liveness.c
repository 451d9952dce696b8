#include "counter/liveness.h"

#include "arch/arch.h"
#include "base/text.h"
#include "metric/topdown.h"

#include <sys/mman.h>

enum { RUNNING_WORD = 2, FIRST_VALUE_WORD, MAX_GROUP_WORDS = 256 };
enum { GUESSES = 1000, LINES = 64, LINE_SPACING = 128, STEPS_PER_MISS = 16 };
enum { ROUNDS = 3 }; // The host of a virtual machine may have had the counters for part of one.

static uint64_t next_random(uint64_t state)
{
	return state * 6364136223846793005U + 1442695040888963407U;
}

static void mispredict(uint64_t seed)
{
	for (int i = 0; i < GUESSES; i++) {
		seed = next_random(seed);
		if (seed >> 63)
			__asm__ volatile("nop"); // So that it stays a branch.
	}
}

// Each load waits for the one before it, and enough instructions queue behind them to stall the widest core.
static void miss_caches(volatile uint8_t *memory)
{
	for (size_t line = 0; line < LINES; line++)
		memory[line * LINE_SPACING] = (uint8_t)(next_random(line) % LINES);
	for (size_t line = 0; line < LINES; line++)
		arch_evict(&memory[line * LINE_SPACING]);
	for (size_t i = 0, line = 0; i < LINES; i++) {
		line = memory[line * LINE_SPACING];
		uint64_t state = line;
		for (int step = 0; step < STEPS_PER_MISS; step++) {
			state = next_random(state);
			__asm__ volatile("" : "+r"(state));
		}
	}
}

static bool do_known_work(uint64_t seed)
{
	size_t size = (size_t)LINES * LINE_SPACING;
	void *fresh = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (fresh == MAP_FAILED)
		return false;
	mispredict(seed);
	miss_caches(fresh);
	munmap(fresh, size);
	return true;
}

// Whether that work moves the event on every CPU that has it. What a raw code means is not known, and what counts as
// the last cache or a miss of a TLB differs too much.
static bool must_move(const struct event *event)
{
	static const char *const names[] = { "cycles",
					     "ref-cycles",
					     "bus-cycles",
					     "instructions",
					     "branches",
					     "branch-misses",
					     "cache-references",
					     "cache-misses",
					     "stalled-cycles-frontend",
					     "stalled-cycles-backend",
					     "L1-dcache-loads",
					     "L1-dcache-load-misses",
					     "L1-dcache-stores",
					     "branch-loads",
					     "branch-load-misses" };
	SCOPED(free) char *name = text_copy_part(event->canonical, strcspn(event->canonical, ":"));
	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (text_equal(name, names[i]))
			return true;
	return topdown_event_is_certain(event->key, event->attr.config);
}

// Sets dead[] for those of `tried`, which are open under `leader`, that stay at 0 through every round.
static void watch(int leader, const size_t *tried, bool *dead)
{
	uint64_t words[MAX_GROUP_WORDS], running = 0;
	size_t count = arrlenu(tried);
	if (!kernel_enable_group(leader))
		return;
	for (uint64_t round = 0; round < ROUNDS; round++) {
		if (!do_known_work(round) ||
		    kernel_read_group(leader, words, COUNT_OF(words)) != FIRST_VALUE_WORD + count ||
		    words[RUNNING_WORD] == running)
			return;
		running = words[RUNNING_WORD];
		size_t moved = 0;
		for (size_t i = 0; i < count; i++)
			moved += words[FIRST_VALUE_WORD + i] != 0;
		if (moved == count)
			return;
	}
	for (size_t i = 0; i < count; i++)
		dead[tried[i]] |= !words[FIRST_VALUE_WORD + i];
}

// A group that does not open or run here is not judged.
static void try_group(const struct event_list *list, const size_t *tried, const struct core_pmu *core, bool *dead)
{
	SCOPED(array_free) int *fds = NULL;
	FOR_EACH(index, tried) {
		struct perf_event_attr attr = event_attr_on(list, &list->events[*index], core);
		attr.disabled = attr.pinned = !fds;
		attr.exclude_user = false; // That is where the work is.
		int fd = kernel_open_event(&attr, 0, fds ? fds[0] : -1);
		if (fd < 0)
			break;
		arrput(fds, fd);
	}
	if (fds && arrlen(fds) == arrlen(tried))
		watch(fds[0], tried, dead);
	FOR_EACH(fd, fds)
		kernel_close_event(*fd);
}

static void try_on_core(const struct event_list *list, const size_t *group, const struct core_pmu *core, bool *dead)
{
	SCOPED(array_free) size_t *tried = NULL;
	FOR_EACH(index, group) {
		const struct core_pmu *only = event_only_core(list, &list->events[*index]);
		if ((!only || only == core) && must_move(&list->events[*index]))
			arrput(tried, *index);
	}
	cpu_set_t before;
	bool moved = tried && list->cores.count > 1 && sched_getaffinity(0, sizeof before, &before) == 0 &&
		     sched_setaffinity(0, sizeof core->cpus, &core->cpus) == 0;
	try_group(list, tried, core, dead);
	if (moved)
		sched_setaffinity(0, sizeof before, &before);
}

void liveness_sift(const struct event_list *list, size_t **group, bool *dead)
{
	for (size_t i = 0; i < list->cores.count; i++)
		try_on_core(list, *group, &list->cores.each[i], dead);
	for (size_t i = arrlenu(*group); i--;)
		if (dead[(*group)[i]])
			arrdel(*group, i);
}

bool liveness_is_dead(const struct event_list *list, const struct event *event)
{
	struct event_list alone = { .cores = list->cores };
	SCOPED(array_free) size_t *group = NULL;
	bool dead = false;
	arrput(alone.events, *event);
	arrput(group, 0);
	liveness_sift(&alone, &group, &dead);
	arrfree(alone.events);
	return dead;
}

static struct error *refusal_of_dead(const char *names, size_t count)
{
	return error_hint(
		error_new("cannot count %s: %s at 0 on work that must move %s, as when a hypervisor filters events",
			  names, count > 1 ? "they open, but stay" : "it opens, but stays", count > 1 ? "them" : "it"),
		"measure on bare metal, or in a virtual machine that is given the whole PMU");
}

// Names the dead events that are required, or those that are not. NULL if there are none.
static struct error *refuse(const struct event_list *list, const bool *dead, bool required)
{
	SCOPED(free) char *names = NULL;
	size_t count = 0;
	for (size_t i = 0; i < arrlenu(list->events); i++)
		if (dead[i] && list->events[i].required == required)
			text_append(&names, "%s'%s'", count++ ? ", " : "", list->events[i].key);
	return count ? refusal_of_dead(names, count) : NULL;
}

struct error *liveness_report(const struct event_list *list, const bool *dead, char ***notes)
{
	TRY(refuse(list, dead, true));
	struct error *note = refuse(list, dead, false);
	if (note)
		strings_add_once(notes, note->message);
	error_free(note);
	return NULL;
}
