// The meter over a clock, counters and a ring of switch records that the test moves by hand.
#include "counter/kernel.h"
#include "meter/meter.h"
#include "unit.h"

#include <errno.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { TASK_CLOCK, FAULTS, SWITCHES, INSTRUCTIONS, CYCLES, EVENTS };
// What each trap adds, to the time and to the CPU's counts. An empty interval also has a jump.
enum { TRAP_TIME = 900, TRAP_INSTRUCTIONS = 1, TRAP_CYCLES = 70 };

static struct {
	uint64_t now, counts[EVENTS];
	int ring_fd, refusal;
	struct perf_event_mmap_page *ring;
	struct event_list list;
	struct counter_plan plan;
	struct calibration *calibration;
	struct meter *meter;
} world;

int clock_gettime(clockid_t clock __attribute__((unused)), struct timespec *now) // NOLINT(readability-inconsistent-*)
{
	*now = (struct timespec){ (time_t)(world.now / 1000000000), (long)(world.now % 1000000000) };
	return 0;
}

// A counter's descriptor is its index, counted from here.
enum { FIRST_FD = 1000 };

int kernel_open_event(const struct perf_event_attr *attr, pid_t tid __attribute__((unused)),
		      int leader __attribute__((unused)))
{
	if (attr->context_switch)
		return world.ring_fd;
	for (int i = 0; i < EVENTS && !world.refusal; i++)
		if (event_is_generic(&world.list.events[i], attr->type, attr->config))
			return FIRST_FD + i;
	return -world.refusal;
}

size_t kernel_read_group(int leader, uint64_t *words, size_t capacity __attribute__((unused)))
{
	words[3] = world.counts[leader - FIRST_FD];
	return 4;
}

bool kernel_enable_group(int leader)
{
	return leader >= FIRST_FD;
}

bool kernel_map_event(int fd __attribute__((unused)), void *place __attribute__((unused)))
{
	return false;
}

void kernel_close_event(int fd __attribute__((unused)))
{
}

char *kernel_setting(const char *path __attribute__((unused)))
{
	return NULL;
}

char **kernel_folder(const char *path __attribute__((unused)))
{
	return NULL;
}

static void add_event(uint32_t type, uint64_t config, enum event_source source)
{
	struct counter_group alone = { 0 };
	arrput(world.list.events, ((struct event){ .attr = { .type = type, .config = config, .exclude_kernel = true },
						   .source = source }));
	if (source == SOURCE_SWITCHES)
		return;
	arrput(alone.members, arrlenu(world.list.events) - 1);
	arrput(world.plan.groups, alone);
}

static int set_up(void **state __attribute__((unused)))
{
	static bool countable[EVENTS] = { true, true, true, true, true };
	size_t size = 2 * (size_t)getpagesize();
	memset(&world, 0, sizeof world);
	world.now = 5000000000;
	world.plan = (struct counter_plan){
		.list = &world.list, .countable = countable, .value_count = EVENTS, .can_see_switches = true
	};
	add_event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK, SOURCE_SOFTWARE);
	add_event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, SOURCE_SOFTWARE);
	add_event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES, SOURCE_SWITCHES);
	add_event(PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, SOURCE_CORE);
	add_event(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, SOURCE_CORE);
	world.ring_fd = memfd_create("ring", 0);
	assert_int_equal(ftruncate(world.ring_fd, (off_t)size), 0);
	world.ring = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, world.ring_fd, 0);
	world.calibration = calibration_create(&world.plan);
	world.meter = meter_create(world.calibration);
	return 0;
}

static int tear_down(void **state __attribute__((unused)))
{
	meter_destroy(world.meter);
	calibration_destroy(world.calibration);
	FOR_EACH(group, world.plan.groups)
		arrfree(group->members);
	arrfree(world.plan.groups);
	arrfree(world.list.events);
	munmap(world.ring, 2 * (size_t)getpagesize());
	return close(world.ring_fd);
}

// As the kernel writes PERF_RECORD_SWITCH, with the thread, the time and the CPU.
static void switch_record(bool out)
{
	struct {
		struct perf_event_header header;
		uint64_t thread, time, cpu;
	} record = { { PERF_RECORD_SWITCH, out ? PERF_RECORD_MISC_SWITCH_OUT : 0, sizeof record }, 1, world.now, 0 };
	memcpy((char *)world.ring + getpagesize() + (size_t)world.ring->data_head % (unsigned)getpagesize(), &record,
	       sizeof record);
	world.ring->data_head += sizeof record;
}

static void work(uint64_t nanoseconds, uint64_t instructions, uint64_t cycles)
{
	world.now += nanoseconds;
	world.counts[TASK_CLOCK] += nanoseconds;
	world.counts[INSTRUCTIONS] += instructions;
	world.counts[CYCLES] += cycles;
}

static void sleep_for(uint64_t nanoseconds)
{
	switch_record(true);
	world.now += nanoseconds;
	switch_record(false);
}

// The thread waits for a CPU, and then runs the jump that leads back to the program.
static void resume(void)
{
	meter_resume(world.meter, false);
	world.now += 7000;
	switch_record(false);
	work(0, 1, 0);
}

static void trap(enum interval_end end)
{
	work(TRAP_TIME, TRAP_INSTRUCTIONS, TRAP_CYCLES);
	switch_record(true);
	world.now += 11000;
	meter_stop(world.meter, end, world.now);
	world.now += 20000;
}

static uint64_t channel(size_t index)
{
	return meter_reading(world.meter).channels[index];
}

static uint64_t count_of(size_t event)
{
	return channel(FIRST_EVENT_CHANNEL + event);
}

// Returns the thread's time at the end.
static uint64_t start_and_calibrate(void)
{
	assert_int_equal(meter_start(world.meter, (struct counted_thread){ .tid = 1 }, true), 0);
	while (meter_wants_empty_interval(world.meter)) {
		resume();
		trap(END_OF_EMPTY);
	}
	return channel(CHANNEL_TIME);
}

static void resume_with_jump_expected(void)
{
	meter_expect_extra_work(world.meter, (struct extra_work){ 1, 1 });
	resume();
}

TEST(a_stop_is_removed_from_every_channel)
{
	uint64_t start = start_and_calibrate();
	for (int i = 0; i < 3; i++) {
		resume_with_jump_expected();
		work(500, 40, 100);
		world.counts[FAULTS] += 2;
		trap(END_AT_TRAP);
	}
	assert_int_equal(channel(CHANNEL_TIME) - start, 1500);
	assert_int_equal(count_of(TASK_CLOCK), 1500);
	assert_int_equal(count_of(FAULTS), 6);
	assert_int_equal(count_of(SWITCHES), 0);
	assert_int_equal(count_of(INSTRUCTIONS), 120);
	assert_int_equal(count_of(CYCLES), 300);
	assert_near(calibration_stop_cost(world.calibration), TRAP_TIME, 0);
}

TEST(time_and_probe_time_add_up_to_the_clock)
{
	start_and_calibrate();
	resume_with_jump_expected();
	work(500, 0, 0);
	uint64_t left_cpu = world.now + TRAP_TIME;
	trap(END_AT_TRAP);
	assert_int_equal(channel(CHANNEL_TIME) + channel(CHANNEL_PROBE_TIME), left_cpu);
}

TEST(a_sleep_is_time_and_a_switch_but_no_task_clock)
{
	uint64_t start = start_and_calibrate();
	resume_with_jump_expected();
	work(300, 0, 0);
	sleep_for(2000000);
	work(200, 0, 0);
	trap(END_AT_TRAP);
	assert_int_equal(channel(CHANNEL_TIME) - start, 2000500);
	assert_int_equal(count_of(TASK_CLOCK), 500);
	assert_int_equal(count_of(SWITCHES), 1);
}

TEST(a_stop_that_is_cheaper_than_usual_takes_nothing_below_zero)
{
	uint64_t start = start_and_calibrate();
	resume_with_jump_expected();
	work(TRAP_TIME / 2, TRAP_INSTRUCTIONS, TRAP_CYCLES / 2);
	switch_record(true);
	meter_stop(world.meter, END_AT_TRAP, world.now);
	assert_int_equal(channel(CHANNEL_TIME), start);
	assert_int_equal(count_of(TASK_CLOCK) + count_of(CYCLES) + count_of(INSTRUCTIONS), 0);
}

TEST(one_slow_sample_does_not_move_the_cost)
{
	start_and_calibrate();
	resume();
	work(1000000, 0, 0);
	trap(END_OF_EMPTY);
	assert_near(calibration_stop_cost(world.calibration), TRAP_TIME, 0);
}

TEST(what_perforate_makes_the_thread_do_is_discarded)
{
	start_and_calibrate();
	switch_record(false);
	work(4000, 9, 9);
	world.counts[FAULTS] += 5;
	switch_record(true);
	meter_discard(world.meter);
	resume_with_jump_expected();
	work(10, 3, 0);
	trap(END_AT_TRAP);
	assert_int_equal(count_of(FAULTS) + count_of(SWITCHES), 0);
	assert_int_equal(count_of(INSTRUCTIONS), 3);
}

TEST(counters_that_do_not_open_are_missing_and_not_zero)
{
	world.refusal = EMFILE;
	assert_int_equal(meter_start(world.meter, (struct counted_thread){ .tid = 1 }, true), EMFILE);
	const bool *missing = meter_reading(world.meter).missing;
	assert_true(missing[FIRST_EVENT_CHANNEL + FAULTS] && missing[FIRST_EVENT_CHANNEL + CYCLES]);
	assert_false(missing[CHANNEL_TIME] || missing[FIRST_EVENT_CHANNEL + SWITCHES]);
}

#define IN_WORLD(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)
RUN_TESTS(IN_WORLD(a_stop_is_removed_from_every_channel), IN_WORLD(time_and_probe_time_add_up_to_the_clock),
	  IN_WORLD(a_sleep_is_time_and_a_switch_but_no_task_clock),
	  IN_WORLD(a_stop_that_is_cheaper_than_usual_takes_nothing_below_zero),
	  IN_WORLD(one_slow_sample_does_not_move_the_cost), IN_WORLD(what_perforate_makes_the_thread_do_is_discarded),
	  IN_WORLD(counters_that_do_not_open_are_missing_and_not_zero))
