// Reading a thread's groups on two kinds of core, over a kernel that the test moves by hand.
#include "counter/counters.h"
#include "unit.h"

int __wrap_kernel_open_event(const struct perf_event_attr *attr, pid_t tid, int leader);
bool __wrap_kernel_enable_group(int leader);
size_t __wrap_kernel_read_group(int leader, uint64_t *words, size_t capacity);
void __wrap_kernel_close_event(int fd);

// The descriptors, in the order in which they are opened.
enum { PINNED_BIG, PINNED_SMALL, OTHER_BIG, OTHER_SMALL, DESCRIPTORS };
enum { CYCLES, BRANCHES, PINNED_ENABLED, PINNED_RUNNING, OTHER_ENABLED, OTHER_RUNNING, VALUES };
enum { CYCLES_PER_TICK = 3 };

static struct {
	uint64_t enabled, running[DESCRIPTORS];
	bool has_failed[DESCRIPTORS];
	int opened;
} world;

int __wrap_kernel_open_event(const struct perf_event_attr *attr __attribute__((unused)),
			     pid_t tid __attribute__((unused)), int leader __attribute__((unused)))
{
	return world.opened++;
}

bool __wrap_kernel_enable_group(int leader)
{
	return leader < DESCRIPTORS;
}

size_t __wrap_kernel_read_group(int leader, uint64_t *words, size_t capacity __attribute__((unused)))
{
	uint64_t answer[] = { 1, world.enabled, world.running[leader], CYCLES_PER_TICK * world.running[leader] };
	if (world.has_failed[leader])
		return 0;
	memcpy(words, answer, sizeof answer);
	return COUNT_OF(answer);
}

void __wrap_kernel_close_event(int fd __attribute__((unused)))
{
}

static void run_on(int kind, uint64_t ticks)
{
	world.enabled += ticks;
	world.running[PINNED_BIG + kind] += world.has_failed[PINNED_BIG + kind] ? 0 : ticks;
	world.running[OTHER_BIG + kind] += ticks;
}

// Bit n of `failing` puts the pinned group of kind n in the kernel's error state, after 100 ticks on each.
static void read_with_failures(unsigned failing)
{
	bool countable[] = { true, true }, missing[COUNT_OF(countable)];
	struct event_list list = { .cores.count = 2 };
	struct counter_plan plan = { .list = &list, .countable = countable };
	uint64_t values[VALUES] = { 0 };
	int errnum = 0;
	memset(&world, 0, sizeof world);
	for (size_t i = CYCLES; i <= BRANCHES; i++) {
		struct counter_group group = { .on_core = true,
					       .is_pinned = i == CYCLES,
					       .times = PINNED_ENABLED + 2 * i };
		arrput(list.events, ((struct event){ .source = SOURCE_CORE }));
		arrput(group.members, i);
		arrput(plan.groups, group);
	}
	struct counters *counters = counters_open(&plan, (struct counted_thread){ 0 }, missing, &errnum);
	for (int round = 0; round < 3; round++) {
		run_on(0, 100);
		run_on(1, 100);
		counters_read(counters, values);
		world.has_failed[PINNED_BIG] = failing & 1;
		world.has_failed[PINNED_SMALL] = failing & 2;
	}
	uint64_t running = world.running[PINNED_BIG] + world.running[PINNED_SMALL];
	assert_int_equal(values[CYCLES], CYCLES_PER_TICK * running);
	assert_int_equal(values[PINNED_RUNNING], running);
	assert_int_equal(values[PINNED_ENABLED], 600);
	assert_int_equal(values[OTHER_RUNNING], 600);
	counters_close(counters);
	FOR_EACH(group, plan.groups)
		arrfree(group->members);
	arrfree(plan.groups);
	arrfree(list.events);
}

TEST(a_pinned_group_that_fails_keeps_its_counts_and_shows_the_time_lost)
{
	for (unsigned failing = 0; failing < 4; failing++)
		read_with_failures(failing);
}

RUN_TESTS(cmocka_unit_test(a_pinned_group_that_fails_keeps_its_counts_and_shows_the_time_lost))
