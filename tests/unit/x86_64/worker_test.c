// The worker that runs simulated caches, on scans whose misses follow from the sizes of the caches.
#include "../unit.h"

#include "simulate/worker.h"

enum { LINE = 64, LINES = 2048, RECORDS = 128, PASSES = 300, CODE = 0x400000, DATA = 0x10000000 };

static const struct cache_model model = { { 32 << 10, 8 }, { 32 << 10, 8 }, { 8 << 20, 16 }, LINE };

struct costs {
	uint64_t totals[SIM_EVENT_COUNT], own[PASSES + 1][SIM_EVENT_COUNT];
};

static uint64_t *own_costs(void *context, uint32_t instruction)
{
	assert_in_range(instruction, 1, PASSES);
	return ((struct costs *)context)->own[instruction];
}

static void settle(struct cache_worker *worker, struct costs *costs)
{
	worker_settle(worker, &(struct cost_sink){ costs->totals, own_costs, NULL, costs });
}

// Reads each line once, by an instruction with a new number.
static void add_pass(struct cache_worker *worker, struct caches *caches, struct model_table *table)
{
	static const uint8_t load[] = { 0x48, 0x8b, 0x18 }; // mov (%rax),%rbx
	struct insn insn;
	assert_true(arch_decode(load, sizeof load, CODE, &insn));
	struct path_source source = { .insns = &insn, .length = 1, .has_record = true };
	source.first_instruction = ++table->instruction_count;
	const struct path_model *path = path_model_create(&source, &model, table), *models[RECORDS];
	struct listed_record records[RECORDS];
	uint64_t words[RECORDS][2] = { 0 };
	for (size_t line = 0; line < LINES; line++) {
		size_t at = line % RECORDS;
		models[at] = path;
		records[at] = (struct listed_record){ (uint16_t)(2 * at), path->counts };
		words[at][1] = DATA + line * LINE;
		struct cache_job job = { JOB_RECORDS, RECORDS, 2 * (size_t)RECORDS, models, records, *words, 0 };
		if (at == RECORDS - 1)
			worker_add(worker, caches, &job, table->instruction_count);
	}
}

// The passes fill the queue several times over, and the numbers of their instructions keep growing.
TEST(no_job_is_lost_or_run_twice)
{
	SCOPED(free) struct costs *costs = NEW(struct costs);
	struct model_table table = { 0 };
	struct cache_worker *worker = worker_create();
	struct caches *caches = caches_create(&model);
	assert_non_null(worker);
	for (int pass = 0; pass < PASSES; pass++)
		add_pass(worker, caches, &table);
	settle(worker, costs);
	assert_true(worker_is_idle(worker));
	assert_int_equal(costs->totals[SIM_L1D_MISSES], PASSES * LINES);
	assert_int_equal(costs->totals[SIM_L1I_MISSES], 1);
	for (int pass = 1; pass <= PASSES; pass++) {
		assert_int_equal(costs->own[pass][SIM_L1D_MISSES], LINES);
		assert_int_equal(costs->own[pass][SIM_LL_MISSES], pass == 1 ? LINES + 1 : 0);
	}
	worker_destroy(worker);
	caches_destroy(caches);
	model_table_release(&table);
}

// Some turns end before the first block is full, and some long after.
TEST(a_worker_serves_threads_in_turn)
{
	SCOPED(free) struct costs *costs = allocate(2, sizeof *costs);
	struct model_table table = { 0 };
	struct cache_worker *worker = worker_create();
	struct caches *caches[] = { caches_create(&model), caches_create(&model) };
	uint64_t passes[2] = { 0 };
	assert_non_null(worker);
	for (size_t turn = 0; turn < 9; turn++) {
		size_t thread = turn % 2;
		for (size_t pass = 0; pass <= turn * turn; pass++, passes[thread]++)
			add_pass(worker, caches[thread], &table);
		settle(worker, &costs[thread]);
		assert_int_equal(costs[thread].totals[SIM_L1D_MISSES], passes[thread] * LINES);
		assert_int_equal(costs[thread].totals[SIM_LL_MISSES], LINES + 1);
	}
	worker_destroy(worker);
	caches_destroy(caches[0]);
	caches_destroy(caches[1]);
	model_table_release(&table);
}

RUN_TESTS(cmocka_unit_test(no_job_is_lost_or_run_twice), cmocka_unit_test(a_worker_serves_threads_in_turn))
