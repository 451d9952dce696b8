// Random programs are run twice at once: as crossings into the accounting, and by plain recursion in a naive model.
#include "account/account.h"
#include "profile/median.h"
#include "unit.h"

enum {
	REGIONS = 4,
	THREADS = 3,
	MAX_DEPTH = 7,
	SEEDS = 300,
	FRAME_SIZE = 64,
	WORK_CHANNEL = FIRST_EVENT_CHANNEL,
	CHANNELS
};
enum { NO_REGION = -1, NOT_THROWN = -1 };

struct expected {
	uint64_t calls, outermost, unwound, total, self, min, max;
};

struct world {
	unsigned short seed[3];
	struct account_thread *thread;
	uint64_t channels[CHANNELS];
	unsigned open[REGIONS];
	struct expected expected[REGIONS];
};

static void cross(struct world *world, struct crossing crossing, const struct action *action)
{
	crossing.actions = action;
	crossing.action_count = action != NULL;
	crossing.reading.channels = world->channels;
	account_cross(world->thread, &crossing);
}

static void work(struct world *world, int innermost)
{
	uint64_t amount = random_below(world->seed, 100);
	world->channels[CHANNEL_TIME] += 3 * amount;
	world->channels[WORK_CHANNEL] += amount;
	if (innermost != NO_REGION)
		world->expected[innermost].self += amount;
}

static uint64_t frame_at(int depth)
{
	return (uint64_t)(1000 - depth) * FRAME_SIZE;
}

static void record(struct world *world, int region, uint64_t start, bool unwound)
{
	struct expected *expected = &world->expected[region];
	uint64_t total = world->channels[WORK_CHANNEL] - start;
	expected->calls++;
	expected->unwound += unwound;
	if (--world->open[region])
		return;
	expected->min = expected->outermost++ ? LESSER(expected->min, total) : total;
	expected->max = GREATER(expected->max, total);
	expected->total += total;
}

// Returns the depth that will catch the exception which is passing through, or NOT_THROWN.
static int call(struct world *world, int depth, int innermost)
{
	int region = (int)random_below(world->seed, REGIONS + 1) - 1, catcher = NOT_THROWN;
	uint64_t frame = frame_at(depth), start = world->channels[WORK_CHANNEL],
		 return_address = 0x1000 + random_below(world->seed, 3);
	struct action enter = {
		.kind = ACTION_ENTER, .region = (uint32_t)region, .scope = (uint32_t)region, .awaits_return = region % 2
	};
	struct crossing at_edge = { .sp = frame - 8, .frame = frame, .return_address = return_address };
	if (region != NO_REGION) {
		cross(world, at_edge, &enter);
		world->open[region]++;
		innermost = region;
	}
	work(world, innermost);
	for (uint32_t left = depth < MAX_DEPTH ? random_below(world->seed, 4) : 0; left && catcher == NOT_THROWN;
	     left--) {
		catcher = call(world, depth + 1, innermost);
		if (catcher == depth) {
			cross(world,
			      (struct crossing){ .sp = frame_at(depth + 1),
						 .frame = frame_at(depth + 1) + 1,
						 .arrival = ARRIVAL_EXCEPTION },
			      NULL);
			catcher = NOT_THROWN;
		}
		if (catcher == NOT_THROWN)
			work(world, innermost);
	}
	if (catcher == NOT_THROWN && depth && !random_below(world->seed, 10))
		catcher = (int)random_below(world->seed, (uint32_t)depth);
	if (region == NO_REGION)
		return catcher;
	record(world, region, start, catcher != NOT_THROWN);
	if (catcher == NOT_THROWN && enter.awaits_return)
		cross(world, (struct crossing){ .sp = frame, .frame = frame + 1, .address = return_address }, NULL);
	else if (catcher == NOT_THROWN)
		cross(world, at_edge, &(struct action){ .kind = ACTION_RETURN });
	return catcher;
}

static const struct event_channels events[] = { { .count = CHANNEL_TIME }, { .count = WORK_CHANNEL } };

static struct profile *two_event_profile(void)
{
	struct profile *profile = profile_create();
	profile_add_event(profile, (struct profile_event){ .key = "time" });
	profile_add_event(profile, (struct profile_event){ .key = "work" });
	return profile;
}

static void check_region(const struct region_result *result, const struct expected *expected)
{
	const struct figure *work = &result->figures[1];
	assert_near(result->calls, (double)expected->calls, 0);
	assert_near(result->outermost, (double)expected->outermost, 0);
	assert_near(result->unwound, (double)expected->unwound, 0);
	assert_near(result->unfinished, 0, 0);
	assert_near(result->figures[0].total, 3 * (double)expected->total, 0);
	assert_near(work->total, (double)expected->total, 0);
	assert_near(work->self, (double)expected->self, 0);
	assert_int_equal(work->marks, 0);
	if (expected->calls) {
		assert_near(work->min, (double)expected->min, 0);
		assert_near(work->max, (double)expected->max, 0);
	}
}

TEST(random_programs_agree_with_a_naive_model)
{
	uint64_t unwound = 0, recursive = 0;
	for (unsigned seed = 0; seed < SEEDS; seed++) {
		struct world world = { .seed = { 1, (unsigned short)seed, 2 } };
		struct account *account =
			account_create(&(struct account_options){ CHANNELS, events, .event_count = COUNT_OF(events) });
		SCOPED(profile_destroy) struct profile *profile = two_event_profile();
		for (int tid = 1; tid <= THREADS; tid++) {
			world.thread = account_thread_begin(account, NULL, tid, tid);
			assert_int_equal(call(&world, 0, NO_REGION), NOT_THROWN);
			assert_false(account_has_open(world.thread));
			account_thread_end(world.thread, (struct reading){ world.channels, NULL }, NULL);
		}
		for (uint32_t region = 0; region < REGIONS; region++) {
			account_result(account, region, profile_add_region(profile, "region"));
			check_region(&arrlast(profile->regions), &world.expected[region]);
			unwound += world.expected[region].unwound;
			recursive += world.expected[region].calls - world.expected[region].outermost;
		}
		account_destroy(account);
	}
	assert_true(unwound > SEEDS && recursive > SEEDS);
}

TEST(a_call_that_ends_on_another_thread_keeps_only_its_time)
{
	struct account *account =
		account_create(&(struct account_options){ CHANNELS, events, .event_count = COUNT_OF(events) });
	SCOPED(profile_destroy) struct profile *profile = two_event_profile();
	struct world first = { .thread = account_thread_begin(account, NULL, 1, 1),
			       .channels = { 1000, [WORK_CHANNEL] = 50 } };
	struct world second = { .thread = account_thread_begin(account, first.thread, 1, 2),
				.channels = { 1700, [WORK_CHANNEL] = 9 } };
	struct crossing on_coroutine = { .stack = 7, .sp = 92, .frame = 100 };
	cross(&first, on_coroutine, &(struct action){ .kind = ACTION_ENTER });
	cross(&second, on_coroutine, &(struct action){ .kind = ACTION_RETURN });
	account_thread_end(first.thread, (struct reading){ first.channels, NULL }, NULL);
	account_thread_end(second.thread, (struct reading){ second.channels, NULL }, NULL);
	struct region_result *result = profile_add_region(profile, "region");
	account_result(account, 0, result);
	assert_near(result->migrated, 1, 0);
	assert_near(result->figures[0].total, 700, 0);
	assert_true(isnan(result->figures[1].total));
	account_destroy(account);
}

// One thread, which crosses at given times with `lost` to probes so far.
struct scene {
	struct account *account;
	struct world world;
	struct profile *profile;
};

static void scene_begin(struct scene *scene)
{
	scene->account = account_create(&(struct account_options){ CHANNELS, events, .event_count = COUNT_OF(events) });
	scene->world = (struct world){ .thread = account_thread_begin(scene->account, NULL, 1, 1) };
	scene->profile = two_event_profile();
}

static void cross_at(struct scene *scene, uint64_t time, uint64_t lost, struct crossing crossing, enum action_kind kind,
		     uint32_t region)
{
	scene->world.channels[CHANNEL_TIME] = time;
	scene->world.channels[CHANNEL_PROBE_TIME] = lost;
	crossing.sp = crossing.frame - 8;
	cross(&scene->world, crossing, &(struct action){ .kind = kind, .region = region, .scope = region });
}

// Checks the total and the self time of regions 0, 1 and so on.
static void scene_end(struct scene *scene, const double (*expected)[2], size_t count)
{
	account_thread_end(scene->world.thread, (struct reading){ scene->world.channels, NULL }, NULL);
	for (uint32_t i = 0; i < count; i++) {
		struct region_result *result = profile_add_region(scene->profile, "region");
		account_result(scene->account, i, result);
		assert_near(result->figures->total, expected[i][0], 0);
		assert_near(result->figures->self, expected[i][1], 0);
	}
	profile_destroy(scene->profile);
	account_destroy(scene->account);
}

TEST(a_goroutine_that_waits_loses_no_time_to_the_probes_of_another)
{
	struct scene scene;
	struct crossing sleeper = { .stack = 7, .frame = 100, .shared_thread = true, .is_goroutine = true },
			other = sleeper;
	other.stack = 8;
	scene_begin(&scene);
	cross_at(&scene, 1000, 0, sleeper, ACTION_ENTER, 0);
	cross_at(&scene, 1100, 500, other, ACTION_ENTER, 1);
	cross_at(&scene, 1130, 900, other, ACTION_RETURN, 1);
	cross_at(&scene, 2100, 900, sleeper, ACTION_RETURN, 0);
	scene_end(&scene, (const double[][2]){ { 2000, 2000 }, { 30, 30 } }, 2);
}

TEST(self_goes_to_the_latest_of_the_calls_on_all_of_a_threads_stacks)
{
	struct scene scene;
	struct crossing own = { .frame = 900 }, first = { .stack = 7, .frame = 100 },
			second = { .stack = 8, .frame = 100 };
	scene_begin(&scene);
	cross_at(&scene, 1000, 0, own, ACTION_ENTER, 0);
	cross_at(&scene, 1001, 0, first, ACTION_ENTER, 1);
	cross_at(&scene, 1011, 0, second, ACTION_ENTER, 2);
	cross_at(&scene, 1111, 0, first, ACTION_RETURN, 1);
	cross_at(&scene, 2111, 0, second, ACTION_RETURN, 2);
	cross_at(&scene, 12111, 0, own, ACTION_RETURN, 0);
	scene_end(&scene, (const double[][2]){ { 11111, 10001 }, { 110, 10 }, { 1100, 1100 } }, 3);
}

// There are far more buckets than a thread's cache holds.
TEST(no_value_is_lost_from_the_histograms_of_many_regions)
{
	enum { MANY = 300, VALUES = 200 };
	struct scene scene;
	struct crossing own = { .frame = 900 };
	uint64_t now = 1;
	scene_begin(&scene);
	for (uint64_t value = 0; value < 2 * VALUES; value++) {
		for (uint32_t region = 0; region < MANY; region++) {
			cross_at(&scene, now, 0, own, ACTION_ENTER, region);
			cross_at(&scene, now += value % VALUES * 2, 0, own, ACTION_RETURN, region);
		}
	}
	account_thread_end(scene.world.thread, (struct reading){ scene.world.channels, NULL }, NULL);
	for (uint32_t region = 0; region < MANY; region++) {
		struct region_result *result = profile_add_region(scene.profile, "region");
		struct histogram expected = { 0 };
		for (uint64_t value = 0; value < VALUES; value++)
			histogram_add(&expected, 2 * value, 2);
		account_result(scene.account, region, result);
		assert_int_equal(arrlen(result->figures->histogram.buckets), arrlen(expected.buckets));
		assert_memory_equal(result->figures->histogram.buckets, expected.buckets,
				    arrlenu(expected.buckets) * sizeof(struct bucket));
		histogram_release(&expected);
	}
	profile_destroy(scene.profile);
	account_destroy(scene.account);
}

TEST(a_group_that_never_ran_is_null_and_not_zero)
{
	static const struct event_channels shared[] = { { .count = CHANNEL_TIME },
							{ WORK_CHANNEL, WORK_CHANNEL + 1, WORK_CHANNEL + 2, false } };
	struct account *account =
		account_create(&(struct account_options){ WORK_CHANNEL + 3, shared, .event_count = COUNT_OF(shared) });
	SCOPED(profile_destroy) struct profile *profile = two_event_profile();
	struct account_thread *thread = account_thread_begin(account, NULL, 1, 1);
	const uint64_t before[] = { 0, [WORK_CHANNEL] = 40, 100, 50 }, after[] = { 10, [WORK_CHANNEL] = 40, 110, 50 };
	account_cross(thread, &(struct crossing){ .frame = 8,
						  .actions = &(struct action){ .kind = ACTION_ENTER },
						  .action_count = 1,
						  .reading.channels = before });
	account_thread_end(thread, (struct reading){ after, NULL }, NULL);
	struct region_result *result = profile_add_region(profile, "region");
	account_result(account, 0, result);
	assert_near(result->unfinished, 1, 0);
	assert_true(isnan(result->figures[1].total));
	assert_int_equal(result->figures[1].marks, MARK_UNAVAILABLE);
	account_destroy(account);
}

TEST(percentiles_are_within_one_percent_in_bounded_memory)
{
	unsigned short seed[3] = { 3, 4, 5 };
	struct histogram histogram = { 0 };
	SCOPED(array_free) double *values = NULL;
	for (int i = 0; i < 200000; i++) {
		arrput(values, floor(exp(30 * erand48(seed))));
		histogram_add(&histogram, (uint64_t)arrlast(values), 1);
	}
	SCOPED(array_free) double *sorted = sorted_known(values);
	for (int percent = 1; percent < 100; percent++) {
		double exact = sorted[percent * 2000 - 1];
		assert_near(histogram_quantile(&histogram, percent / 100.0), exact, exact / 100);
	}
	assert_true(arrlen(histogram.buckets) < 3000);
	histogram_release(&histogram);
}

RUN_TESTS(cmocka_unit_test(random_programs_agree_with_a_naive_model),
	  cmocka_unit_test(a_call_that_ends_on_another_thread_keeps_only_its_time),
	  cmocka_unit_test(a_goroutine_that_waits_loses_no_time_to_the_probes_of_another),
	  cmocka_unit_test(self_goes_to_the_latest_of_the_calls_on_all_of_a_threads_stacks),
	  cmocka_unit_test(no_value_is_lost_from_the_histograms_of_many_regions),
	  cmocka_unit_test(a_group_that_never_ran_is_null_and_not_zero),
	  cmocka_unit_test(percentiles_are_within_one_percent_in_bounded_memory))
