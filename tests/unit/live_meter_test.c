// A thread's own meter, over a ring of switch records that the test writes as the kernel would.
#include "meter/live_meter.h"
#include "unit.h"

enum { TASK_CLOCK = FIRST_EVENT_CHANNEL, SWITCHES, FAULTS, CHANNELS, PAGE = 4096 };

struct world {
	struct {
		struct perf_event_mmap_page page;
		uint8_t rest[PAGE - sizeof(struct perf_event_mmap_page)];
		struct raw_switch records[PAGE / sizeof(struct raw_switch)];
	} ring;
	uint64_t now, on_cpu, faults;
	struct stop_totals stops;
	struct live_settings settings;
	struct live_meter meter;
};

static void work(struct world *world, uint64_t nanoseconds)
{
	world->now += nanoseconds;
	world->on_cpu += nanoseconds;
}

static uint64_t record_count(const struct world *world)
{
	return world->ring.page.data_head / sizeof(struct raw_switch);
}

static void add_record(struct world *world)
{
	world->ring.records[record_count(world) % COUNT_OF(world->ring.records)].time = world->now;
	world->ring.page.data_head += sizeof(struct raw_switch);
	world->ring.page.time_running = world->on_cpu;
}

static void sleep_for(struct world *world, uint64_t nanoseconds)
{
	add_record(world);
	world->now += nanoseconds;
	add_record(world);
}

// perforate keeps it for `held`, and it then waits for a CPU.
static void stop_for(struct world *world, uint64_t held, uint64_t waiting)
{
	add_record(world);
	world->now += held;
	world->stops.time += held;
	world->stops.switches++;
	world->stops.resumed_at = world->now;
	world->stops.resume_record = record_count(world);
	world->now += waiting;
	add_record(world);
}

static struct live_sample sample_of(const struct world *world)
{
	return (struct live_sample){ world->now << FINE_BITS,
				     &world->ring.page,
				     world->ring.page.data_head,
				     { world->faults * sizeof(struct raw_fault) },
				     &world->stops };
}

static const uint64_t *read_meter(struct world *world)
{
	struct live_sample sample = sample_of(world);
	live_meter_read(&world->meter, &world->settings, &sample, world->meter.channels[CHANNEL_TIME]);
	return world->meter.channels;
}

static void skip_to_now(struct world *world)
{
	struct live_sample sample = sample_of(world);
	live_meter_skip(&world->meter, &world->settings, &sample);
}

// As a thread starts: at the stop at which its counters were opened.
static void start(struct world *world)
{
	*world = (struct world){ .now = 1000000,
				 .settings = { .channel_count = CHANNELS,
					       .page_size = PAGE,
					       .clocks = 1 << TASK_CLOCK,
					       .switches = 1 << SWITCHES,
					       .fault_count = 1,
					       .fault_channels = { FAULTS } } };
	stop_for(world, 5000, 300);
	skip_to_now(world);
	world->stops.time += 300; // perforate learns of the wait at its next stop.
	world->stops.resume_record = UINT64_MAX;
}

static void assert_counts(const uint64_t *channels, uint64_t time, uint64_t task_clock, uint64_t switches)
{
	assert_int_equal(channels[CHANNEL_TIME], time);
	assert_int_equal(channels[TASK_CLOCK], task_clock);
	assert_int_equal(channels[SWITCHES], switches);
}

TEST(task_clock_is_the_time_less_the_gaps_between_switches)
{
	struct world world;
	start(&world);
	for (int i = 0; i < 3; i++) {
		work(&world, 100);
		sleep_for(&world, 7000);
	}
	world.faults += 4;
	assert_counts(read_meter(&world), 21300, 300, 3);
	assert_int_equal(world.meter.channels[FAULTS], 4);
}

TEST(records_that_were_overwritten_lose_no_time)
{
	struct world world;
	start(&world);
	for (int i = 0; i < 1000; i++) {
		work(&world, 100);
		sleep_for(&world, 900);
	}
	work(&world, 50);
	assert_counts(read_meter(&world), 1000050, 100050, 1000);
}

TEST(a_stop_and_the_wait_after_it_are_neither_time_nor_a_switch)
{
	struct world world;
	start(&world);
	work(&world, 100);
	sleep_for(&world, 2000);
	stop_for(&world, 40000, 9000);
	work(&world, 60);
	assert_counts(read_meter(&world), 2160, 160, 1);
}

TEST(a_goroutine_may_have_slept_through_a_stop)
{
	struct world world;
	start(&world);
	world.settings.keeps_stops = true;
	work(&world, 100);
	stop_for(&world, 40000, 0);
	assert_counts(read_meter(&world), 40100, 100, 0);
}

TEST(what_is_skipped_is_in_no_channel)
{
	struct world world;
	start(&world);
	work(&world, 800);
	sleep_for(&world, 3000);
	world.faults += 2;
	skip_to_now(&world);
	work(&world, 10);
	assert_counts(read_meter(&world), 10, 10, 0);
	assert_int_equal(world.meter.channels[FAULTS], 0);
}

// The clock steps by 10 ns, each crossing costs 27.5, and the program takes 2.5 between two.
TEST(a_coarse_clock_adds_nothing_over_many_intervals)
{
	struct live_meter meter = { .cost = 55 << FINE_BITS >> 1,
				    .least_carry = live_least_carry(&(struct live_clock){ 0 }) };
	unsigned short seed[3] = { 1, 2, 3 };
	uint64_t time = 0;
	for (uint64_t i = 1; i <= 10000; i++)
		time += live_meter_pass(&meter, (30 * i + (i % 2 ? 10 * random_below(seed, 2) : 0)) << FINE_BITS, 0);
	assert_in_range(time, 25000, 25010);
}

RUN_TESTS(cmocka_unit_test(task_clock_is_the_time_less_the_gaps_between_switches),
	  cmocka_unit_test(records_that_were_overwritten_lose_no_time),
	  cmocka_unit_test(a_stop_and_the_wait_after_it_are_neither_time_nor_a_switch),
	  cmocka_unit_test(a_goroutine_may_have_slept_through_a_stop),
	  cmocka_unit_test(what_is_skipped_is_in_no_channel),
	  cmocka_unit_test(a_coarse_clock_adds_nothing_over_many_intervals))
