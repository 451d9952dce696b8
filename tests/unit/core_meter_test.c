// What a thread makes of its readings of the CPU's counters.
#include "meter/core_meter.h"
#include "unit.h"

// Instructions are alone in a group, and branches in another.
enum {
	INSTRUCTIONS = FIRST_EVENT_CHANNEL,
	BRANCHES,
	FIRST_TIMES,
	SECOND_TIMES = FIRST_TIMES + 2,
	CHANNELS = SECOND_TIMES + 2
};
enum { BETWEEN = 50, QUIET = 200, WIDTH = 48, SECOND = 1000 * 1000 * 1000 };

struct world {
	struct core_settings settings;
	struct core_meter meter;
	struct core_reading reading;
	struct core_times times;
	uint64_t stop_counts[MAX_CORE_COUNTERS], channels[CHANNELS];
};

static struct world two_groups(void)
{
	return (struct world){ .settings = { .instructions = 1,
					     .branches = 2,
					     .count = 2,
					     .group_count = 2,
					     .kind_count = 2,
					     .channels = { INSTRUCTIONS, BRANCHES },
					     .groups = { 0, 1 },
					     .leaders = { 0, 1 },
					     .times = { FIRST_TIMES, SECOND_TIMES },
					     .mask = (UINT64_C(1) << WIDTH) - 1,
					     .costs = { { .between = { BETWEEN << FINE_BITS, BETWEEN << FINE_BITS },
							  .quiet = { QUIET << FINE_BITS } },
							{ .between = { 2 * BETWEEN << FINE_BITS } } } },
			       .reading.attempts = 1,
			       .times.active = 3 };
}

static void pass(struct world *world, struct core_interval interval)
{
	interval.reading = &world->reading;
	interval.times = &world->times;
	interval.stop_counts = world->stop_counts;
	core_meter_read(&world->meter, &world->settings, &interval, world->channels);
}

static void the_probes_and_stops_are_taken_out_across_a_wrap(void **state)
{
	struct world world = two_groups();
	(void)state;
	world.meter.reading.counts[0] = (UINT64_C(1) << WIDTH) - 10;
	world.reading.counts[0] = 1000 + BETWEEN + 3 + 7 - 10;
	world.stop_counts[0] = 7;
	pass(&world, (struct core_interval){ .instructions = 3 });
	assert_int_equal(world.channels[INSTRUCTIONS], 1000);
	world.reading.counts[0] += 500 + BETWEEN + 40 * QUIET;
	pass(&world, (struct core_interval){ .quiet_crossings = 40 });
	assert_int_equal(world.channels[INSTRUCTIONS], 1500);
}

static void each_kind_of_core_has_its_own_costs(void **state)
{
	struct world world = two_groups();
	(void)state;
	world.times.kind = 1;
	world.reading.counts[0] = 1000 + 2 * BETWEEN;
	pass(&world, (struct core_interval){ 0 });
	assert_int_equal(world.channels[INSTRUCTIONS], 1000);
}

static void a_group_runs_for_the_share_that_the_kernel_gives(void **state)
{
	struct world world = two_groups();
	(void)state;
	world.times = (struct core_times){ .enabled = { 8 * (uint64_t)SECOND, 8 * (uint64_t)SECOND },
					   .running = { 8 * (uint64_t)SECOND, 2 * (uint64_t)SECOND },
					   .active = 1 };
	pass(&world, (struct core_interval){ .duration = 4 * (uint64_t)SECOND });
	assert_int_equal(world.channels[FIRST_TIMES + 1], world.channels[FIRST_TIMES]);
	assert_in_range(world.channels[SECOND_TIMES], 4 * (uint64_t)SECOND, 4 * (uint64_t)SECOND + 100);
	assert_in_range(world.channels[SECOND_TIMES + 1], SECOND, SECOND + 100);
}

static void a_group_that_is_off_its_counters_gains_nothing(void **state)
{
	struct world world = two_groups();
	(void)state;
	world.times.active = 1;
	world.reading.counts[0] = BETWEEN;
	pass(&world, (struct core_interval){ .duration = 1000 });
	core_meter_add_work(&world.meter, &world.settings, 1, 1, world.channels);
	assert_int_equal(world.channels[INSTRUCTIONS], 1);
	assert_int_equal(world.channels[BRANCHES], 0);
	assert_int_equal(world.channels[SECOND_TIMES + 1], 0);
	assert_true(world.channels[SECOND_TIMES] >= 1000);
}

RUN_TESTS(cmocka_unit_test(the_probes_and_stops_are_taken_out_across_a_wrap),
	  cmocka_unit_test(each_kind_of_core_has_its_own_costs),
	  cmocka_unit_test(a_group_runs_for_the_share_that_the_kernel_gives),
	  cmocka_unit_test(a_group_that_is_off_its_counters_gains_nothing))
