// Loops in graphs that are drawn by hand, and the functions that several runs leave.
#include "profile/flow.h"
#include "profile/profile.h"
#include "profile/runs.h"
#include "unit.h"

// Each block is one instruction of one byte, so that its address is its index.
struct sketch {
	enum block_end end;
	double count;
	uint64_t target;
	double taken;
};

static struct code_function *function_of(const struct sketch *sketches, size_t count)
{
	struct code_function *functions = NULL;
	arrput(functions, ((struct code_function){ .name = text_copy("f") }));
	for (size_t i = 0; i < count; i++) {
		struct code_block block = {
			i, sketches[i].target, sketches[i].end, sketches[i].count, sketches[i].taken, NULL
		};
		arrput(block.instructions, ((struct code_instruction){ .size = 1 }));
		arrput(functions->blocks, block);
		functions->instructions += block.count;
	}
	return functions;
}

static struct flow flow_of(const struct sketch *sketches, size_t count)
{
	struct flow flow;
	struct code_function *functions = function_of(sketches, count);
	flow_init(&flow, functions);
	code_functions_free(functions);
	return flow;
}

static void assert_loop(const struct flow *flow, size_t index, struct flow_loop expected)
{
	assert_true(index < arrlenu(flow->loops));
	assert_int_equal(flow->loops[index].header, expected.header);
	assert_int_equal(flow->loops[index].parent, expected.parent);
	assert_int_equal(flow->loops[index].depth, expected.depth);
	assert_near(flow->loops[index].entries, expected.entries, 0);
	assert_near(flow->loops[index].trips, expected.trips, 0);
	assert_near(flow->loops[index].instructions, expected.instructions, 0);
}

// The outer loop is tested at its top, 4 times for 3 trips. The inner is tested at its bottom, and makes 5 each time.
TEST(nested_loops_have_their_own_trips)
{
	static const struct sketch blocks[] = { { BLOCK_BRANCHES, 4, 3, 1 },
						{ BLOCK_BRANCHES, 15, 1, 12 },
						{ BLOCK_JUMPS, 3, 0, 0 },
						{ BLOCK_RETURNS, 1, 0, 0 } };
	struct flow flow = flow_of(blocks, COUNT_OF(blocks));
	assert_loop(&flow, 0, (struct flow_loop){ 1, 1, 2, 3, 15, 15 });
	assert_loop(&flow, 1, (struct flow_loop){ 0, -1, 1, 1, 3, 4 + 15 + 3 });
	assert_int_equal(flow.loop_of[3], -1);
	flow_release(&flow);
}

TEST(a_jump_back_from_a_rare_path_or_a_recursive_call_is_no_loop)
{
	static const struct sketch blocks[] = { { BLOCK_BRANCHES, 10, 2, 3 },
						{ BLOCK_RETURNS, 10, 0, 0 },
						{ BLOCK_CALLS, 3, 0, 0 },
						{ BLOCK_JUMPS, 3, 1, 0 } };
	struct flow flow = flow_of(blocks, COUNT_OF(blocks));
	assert_int_equal(arrlen(flow.loops), 0);
	flow_release(&flow);
}

// do switch (x) { case 2: ...; case 3: ... } while (...), 10 times.
TEST(a_loop_holds_the_cases_of_its_switch)
{
	static const struct sketch blocks[] = { { BLOCK_FALLS_THROUGH, 1, 0, 0 }, { BLOCK_JUMPS_INDIRECTLY, 10, 0, 0 },
						{ BLOCK_JUMPS, 4, 4, 0 },	  { BLOCK_FALLS_THROUGH, 6, 0, 0 },
						{ BLOCK_BRANCHES, 10, 1, 9 },	  { BLOCK_RETURNS, 1, 0, 0 } };
	struct flow flow = flow_of(blocks, COUNT_OF(blocks));
	assert_int_equal(arrlen(flow.loops), 1);
	assert_loop(&flow, 0, (struct flow_loop){ 1, -1, 1, 1, 10, 10 + 4 + 6 + 10 });
	flow_release(&flow);
}

TEST(a_very_long_loop_needs_no_deep_recursion)
{
	enum { BLOCKS = 300000 };
	SCOPED(free) struct sketch *blocks = allocate(BLOCKS, sizeof *blocks);
	for (size_t i = 0; i < BLOCKS; i++)
		blocks[i].count = 2;
	blocks[BLOCKS - 1] = (struct sketch){ BLOCK_BRANCHES, 2, 0, 1 };
	struct flow flow = flow_of(blocks, BLOCKS);
	assert_loop(&flow, 0, (struct flow_loop){ 0, -1, 1, 1, 2, 2 * BLOCKS });
	flow_release(&flow);
}

static struct profile *combined(const double *totals, size_t count)
{
	SCOPED(array_free) struct profile **runs = NULL;
	for (size_t i = 0; i < count; i++) {
		struct profile *run = profile_create();
		profile_add_event(
			run, (struct profile_event){ "instructions", "instructions", "count", "translation", false });
		struct region_result *region = profile_add_region(run, "f");
		region->figures->total = totals[i];
		region->functions = function_of(&(struct sketch){ BLOCK_RETURNS, totals[i], 0, 0 }, 1);
		arrput(region->contexts, ((struct code_context){ NO_CONTEXT, 0, totals[i] }));
		region->contexts_are_cut = i == 0;
		arrput(runs, run);
	}
	profile_combine_runs(runs);
	for (size_t i = 0; i + 1 < count; i++)
		profile_destroy(runs[i]);
	return arrlast(runs);
}

TEST(repeated_runs_keep_the_code_of_the_median_one)
{
	static const double totals[] = { 20, 10, 90, 24 };
	SCOPED(profile_destroy) struct profile *odd = combined(totals, 3);
	SCOPED(profile_destroy) struct profile *even = combined(totals, 4);
	assert_near(odd->regions->functions->blocks->count, 20, 0);
	assert_near(odd->regions->contexts->instructions, 20, 0);
	assert_true(odd->regions->contexts_are_cut);
	assert_null(odd->regions->notes);
	assert_near(even->regions->functions->instructions, 22, 2);
	assert_non_null(strstr(*even->regions->notes, "nearest to the median"));
}

RUN_TESTS(cmocka_unit_test(nested_loops_have_their_own_trips),
	  cmocka_unit_test(a_jump_back_from_a_rare_path_or_a_recursive_call_is_no_loop),
	  cmocka_unit_test(a_loop_holds_the_cases_of_its_switch),
	  cmocka_unit_test(a_very_long_loop_needs_no_deep_recursion),
	  cmocka_unit_test(repeated_runs_keep_the_code_of_the_median_one))
