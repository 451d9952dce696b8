// Random programs go through the accounting and through plain recursion, which must agree on what ran inside the
// slowest calls.
#include "account/account.h"
#include "base/text.h"
#include "region/call_sites.h"
#include "region/regions.h"
#include "unit.h"

enum { REGIONS = 6, WANTED = 3, THREADS = 3, MAX_DEPTH = 6, SEEDS = 100, CHANNELS = FIRST_EVENT_CHANNEL };

struct model_call {
	uint64_t time, calls[REGIONS], times[REGIONS];
};

struct world {
	unsigned short seed[3];
	struct account_thread *thread;
	uint64_t channels[CHANNELS];
	unsigned open[REGIONS];
	struct model_call *outermost[REGIONS]; // arrays
};

static void cross(struct world *world, uint64_t frame, enum action_kind kind, uint32_t region)
{
	world->channels[CHANNEL_TIME] += 1 + random_below(world->seed, 1000000);
	account_cross(world->thread, &(struct crossing){ .sp = frame - 8,
							 .frame = frame,
							 .actions = &(struct action){ kind, region, .scope = region },
							 .action_count = 1,
							 .reading.channels = world->channels });
}

// Adds the call and all that is inside it to `around`.
static void call(struct world *world, unsigned depth, struct model_call *around)
{
	uint32_t region = random_below(world->seed, REGIONS);
	uint64_t frame = 64000 - 64 * depth;
	struct model_call own = { 0 };
	cross(world, frame, ACTION_ENTER, region);
	uint64_t start = world->channels[CHANNEL_TIME];
	world->open[region]++;
	for (uint32_t left = depth < MAX_DEPTH ? random_below(world->seed, 5) : 0; left; left--)
		call(world, depth + 1, &own);
	cross(world, frame, ACTION_RETURN, region);
	own.time = world->channels[CHANNEL_TIME] - start;
	if (!--world->open[region])
		arrput(world->outermost[region], own);
	for (uint32_t i = 0; i < REGIONS; i++) {
		around->calls[i] += own.calls[i] + (i == region);
		around->times[i] += i == region ? own.time : own.times[i];
	}
}

static struct account *create_account(struct region_set *set, struct call_sites *sites)
{
	static const struct event_channels time = { .count = CHANNEL_TIME };
	for (unsigned i = 0; i < REGIONS; i++) {
		SCOPED(free) char *name = text_format("%u", i);
		assert_null(region_set_add(set, (char[]){ (char)('a' + i), 0 }, "-"));
		region_named(set, &arrlast(set->requests), name);
	}
	return account_create(&(struct account_options){
		CHANNELS, &time, 1, .details = { .slot_count = FIRST_SHOWN_SLOT, .slowest = WANTED }, .regions = set,
		.call_sites = sites });
}

static struct region_result *result_of(struct account *account, uint32_t region, struct profile *profile)
{
	if (!profile->events)
		profile_add_event(profile, (struct profile_event){ .key = "time" });
	account_result(account, region, profile_add_region(profile, "region"));
	return &arrlast(profile->regions);
}

static void check_call(const struct slow_call *found, const struct model_call *expected)
{
	size_t inside = 0;
	assert_near(found->totals[0], (double)expected->time, 0);
	for (size_t i = 0; i < REGIONS; i++)
		inside += expected->calls[i] > 0;
	assert_int_equal(arrlen(found->inside), inside);
	FOR_EACH(inner, found->inside) {
		assert_near(inner->calls, (double)expected->calls[*inner->name - '0'], 0);
		assert_near(inner->time, (double)expected->times[*inner->name - '0'], 0);
		assert_true(inner == found->inside || inner[-1].time >= inner->time);
	}
}

TEST(the_slowest_calls_and_what_ran_inside_them_agree_with_a_naive_model)
{
	size_t checked = 0;
	for (unsigned seed = 0; seed < SEEDS; seed++) {
		struct world world = { .seed = { 3, (unsigned short)seed, 4 } };
		SCOPED(region_set_destroy) struct region_set *set = region_set_create();
		SCOPED(call_sites_destroy) struct call_sites *sites = call_sites_create();
		SCOPED(profile_destroy) struct profile *profile = profile_create();
		struct account *account = create_account(set, sites);
		struct account_thread *first = account_thread_begin(account, NULL, 1, 1);
		for (int tid = 2; tid <= THREADS + 1; tid++) {
			world.thread = account_thread_begin(account, first, 1, tid);
			for (int i = 0; i < 3; i++)
				call(&world, 0, &(struct model_call){ 0 });
			account_thread_end(world.thread, (struct reading){ world.channels, NULL }, NULL);
		}
		account_thread_end(first, (struct reading){ world.channels, NULL }, NULL);
		for (uint32_t region = 0; region < REGIONS; region++) {
			SCOPED(array_free) struct model_call *calls = world.outermost[region];
			const struct slow_call *slowest = result_of(account, region, profile)->slowest;
			SORT(calls, compare_leading_u64);
			assert_int_equal(arrlen(slowest), LESSER(arrlen(calls), WANTED));
			for (size_t i = 0; i < arrlenu(slowest); i++, checked++)
				check_call(&slowest[i], &calls[arrlenu(calls) - 1 - i]);
		}
		account_destroy(account);
	}
	assert_true(checked > (size_t)SEEDS * REGIONS);
}

TEST(a_range_that_began_before_a_call_is_not_inside_it)
{
	struct world world = { .seed = { 1, 2, 3 } };
	SCOPED(region_set_destroy) struct region_set *set = region_set_create();
	SCOPED(call_sites_destroy) struct call_sites *sites = call_sites_create();
	SCOPED(profile_destroy) struct profile *profile = profile_create();
	struct account *account = create_account(set, sites);
	world.thread = account_thread_begin(account, NULL, 1, 1);
	cross(&world, 1000, ACTION_ENTER, 0);
	cross(&world, 1000, ACTION_OPEN, 1);
	cross(&world, 1000, ACTION_OPEN, 2);
	cross(&world, 900, ACTION_ENTER, 3);
	cross(&world, 900, ACTION_RETURN, 3);
	cross(&world, 1000, ACTION_CLOSE, 1);
	cross(&world, 1000, ACTION_CLOSE, 2);
	cross(&world, 1000, ACTION_RETURN, 0);
	account_thread_end(world.thread, (struct reading){ world.channels, NULL }, NULL);
	const struct inner_calls *inside = result_of(account, 2, profile)->slowest->inside;
	assert_int_equal(arrlen(inside), 1);
	assert_string_equal(inside->name, "3");
	inside = result_of(account, 0, profile)->slowest->inside;
	assert_int_equal(arrlen(inside), 3);
	account_destroy(account);
}

RUN_TESTS(cmocka_unit_test(the_slowest_calls_and_what_ran_inside_them_agree_with_a_naive_model),
	  cmocka_unit_test(a_range_that_began_before_a_call_is_not_inside_it))
