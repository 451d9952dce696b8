// The verdicts of the self-test. The breakdowns are made up, in the shapes that each family's formulas give.
#include "unit.h"

#include "measure/topdown_checks.h"

struct share {
	enum topdown_node node;
	double percent;
};

static enum check_verdict judge(enum workload_kind loop, int level, const struct share *given, size_t count)
{
	SCOPED(checks_free) struct check *checks = NULL;
	double shares[NODE_COUNT];
	for (size_t node = 0; node < NODE_COUNT; node++)
		shares[node] = NAN;
	for (size_t i = 0; i < count; i++)
		shares[given[i].node] = given[i].percent / 100;
	check_breakdown(&checks, "", loop, level, shares);
	assert_int_equal(arrlen(checks), 1);
	return checks ? checks->verdict : CHECK_SKIPPED;
}

#define JUDGE(loop, level, ...)                                                                                        \
	judge(loop, level, (struct share[]){ __VA_ARGS__ }, COUNT_OF(((struct share[]){ __VA_ARGS__ })))
#define PASSES(...) assert_int_equal(JUDGE(__VA_ARGS__), CHECK_PASSED)
#define FAILS(...) assert_int_equal(JUDGE(__VA_ARGS__), CHECK_FAILED)

TEST(each_loop_needs_its_own_bottleneck)
{
	PASSES(WORKLOAD_CHASE, 1, { NODE_BACKEND, 97 }, { NODE_FRONTEND, 1 });
	FAILS(WORKLOAD_CHASE, 1, { NODE_BACKEND, 1 }, { NODE_FRONTEND, 97 });
	PASSES(WORKLOAD_JUMP, 1, { NODE_FRONTEND, 80 }, { NODE_RETIRING, 20 });
	FAILS(WORKLOAD_ADD, 1, { NODE_FRONTEND, 80 }, { NODE_RETIRING, 20 });
	PASSES(WORKLOAD_GUESS, 1, { NODE_FRONTEND, 50 }, { NODE_BAD_SPECULATION, 30 });
	FAILS(WORKLOAD_GUESS, 1, { NODE_FRONTEND, 50 }, { NODE_BAD_SPECULATION, 5 });
}

TEST(a_share_that_is_missing_or_impossible_fails)
{
	FAILS(WORKLOAD_ADD, 1, { NODE_FRONTEND, 5 });
	FAILS(WORKLOAD_ADD, 1, { NODE_RETIRING, 180 });
	FAILS(WORKLOAD_CHASE, 2, { NODE_BACKEND, 97 });
}

TEST(level_2_tells_memory_from_divisions)
{
	PASSES(WORKLOAD_CHASE, 2, { NODE_BACKEND, 96 }, { NODE_MEMORY, 90 }, { NODE_CORE, 6 });
	FAILS(WORKLOAD_DIVIDE, 2, { NODE_BACKEND, 96 }, { NODE_MEMORY, 90 }, { NODE_CORE, 6 });
	FAILS(WORKLOAD_CHASE, 2, { NODE_BACKEND, 96 }, { NODE_MEMORY, 40 }, { NODE_CORE, 56 });
	FAILS(WORKLOAD_CHASE, 2, { NODE_BACKEND, 40 }, { NODE_MEMORY, 40 }, { NODE_CORE, 0 });
}

TEST(small_cores_are_held_only_to_the_nodes_that_they_have)
{
	PASSES(WORKLOAD_CHASE, 2, { NODE_BACKEND, 96 }, { NODE_RESOURCE, 95 }, { NODE_CORE, 1 });
	PASSES(WORKLOAD_DIVIDE, 2, { NODE_BACKEND, 96 }, { NODE_RESOURCE, 95 }, { NODE_CORE, 1 });
	PASSES(WORKLOAD_ADD, 2, { NODE_RETIRING, 90 }, { NODE_RESOURCE, 5 });
}

TEST(slots_that_the_other_thread_took_are_left_out)
{
	PASSES(WORKLOAD_ADD, 1, { NODE_RETIRING, 42 }, { NODE_SMT, 45 });
	FAILS(WORKLOAD_ADD, 1, { NODE_RETIRING, 42 }, { NODE_SMT, 0 });
	FAILS(WORKLOAD_ADD, 1, { NODE_RETIRING, 2 }, { NODE_SMT, 98 });
}

TEST(a_count_fails_when_it_is_off_by_one_or_null)
{
	SCOPED(checks_free) struct check *checks = NULL;
	const double measured[] = { 10.01, 11, 9, NAN };
	for (size_t i = 0; i < COUNT_OF(measured); i++)
		checks_add_near(&checks, "", "", measured[i], 10, 0.25);
	FOR_EACH(check, checks)
		assert_int_equal(check->verdict, check == checks ? CHECK_PASSED : CHECK_FAILED);
	assert_string_equal(checks ? checks[3].measured : "", "null");
}

RUN_TESTS(cmocka_unit_test(each_loop_needs_its_own_bottleneck),
	  cmocka_unit_test(a_share_that_is_missing_or_impossible_fails),
	  cmocka_unit_test(level_2_tells_memory_from_divisions),
	  cmocka_unit_test(small_cores_are_held_only_to_the_nodes_that_they_have),
	  cmocka_unit_test(slots_that_the_other_thread_took_are_left_out),
	  cmocka_unit_test(a_count_fails_when_it_is_off_by_one_or_null))
