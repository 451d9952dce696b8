#include "simulate/simulator.h"

#include "base/containers.h"
#include "base/hints.h"

#include <string.h>

#define LONGEST_REPETITION (UINT64_C(1) << 38) // In bytes.
enum { WORDS_AHEAD = 512, BATCH_BRANCHES = SIMULATED_RECORDS * MAX_FRAGMENT_EXITS };
enum { BATCH_WORDS = MOST_JOB_WORDS - LONGEST_RECORD / sizeof(uint64_t) }; // Before its last record.

struct simulator {
	struct cost_sink sink;
	const struct model_table *models;
	struct caches *caches;
	struct cache_worker *worker; // Borrowed, or NULL.
	struct predictor predictor;
};

// Records that follow each other, and what the predictors get of them.
struct batch {
	const struct path_model *models[SIMULATED_RECORDS];
	struct listed_record records[SIMULATED_RECORDS];
	uint8_t branch_codes[BATCH_BRANCHES];
	uint16_t branch_owners[BATCH_BRANCHES]; // Each is its record's index, and below that its own in the model.
	uint8_t jumping[SIMULATED_RECORDS];	// The records that have a target.
	size_t count, branch_count, jump_count;
};
typedef uint16_t branch_owners __attribute__((vector_size(MAX_FRAGMENT_EXITS)));
_Static_assert(MAX_FRAGMENT_EXITS == 16, "two vectors hold the owners of a record's branches");

struct simulator *simulator_create(const struct cache_model *caches, const struct model_table *models,
				   struct cost_sink sink)
{
	struct simulator *simulator = NEW(struct simulator);
	simulator->sink = sink;
	simulator->models = models;
	simulator->caches = caches_create(caches);
	return simulator;
}

void simulator_destroy(struct simulator *simulator)
{
	if (!simulator)
		return;
	simulator_settle(simulator);
	caches_destroy(simulator->caches);
	free(simulator);
}

void simulator_copy(struct simulator *to, struct simulator *from)
{
	simulator_settle(from);
	to->predictor = from->predictor;
	caches_copy(to->caches, from->caches);
}

void simulator_use_worker(struct simulator *simulator, struct cache_worker *worker)
{
	simulator->worker = worker;
}

struct cache_worker *simulator_worker(const struct simulator *simulator)
{
	return simulator->worker;
}

void simulator_settle(struct simulator *simulator)
{
	if (simulator->worker)
		worker_settle(TAKE(simulator->worker), &simulator->sink);
}

static void run_caches(struct simulator *simulator, const struct cache_job *job)
{
	if (simulator->worker)
		worker_add(simulator->worker, simulator->caches, job, simulator->models->instruction_count);
	else
		caches_run(simulator->caches, job, &simulator->sink);
}

static void charge_fixed(struct simulator *simulator, uint64_t fixed)
{
	simulator->sink.totals[SIM_LOADS] += fixed % (1 << FIXED_COUNT_BITS);
	simulator->sink.totals[SIM_STORES] += (fixed >> FIXED_COUNT_BITS) % (1 << FIXED_COUNT_BITS);
	simulator->sink.totals[SIM_CYCLES] += fixed >> 2 * FIXED_COUNT_BITS;
}

void simulator_run_one(struct simulator *simulator, const struct path_model *model, uint64_t sp)
{
	const uint64_t record[] = { 0, sp };
	run_caches(simulator, &(struct cache_job){ JOB_INSTRUCTION, 1, COUNT_OF(record), &model,
						   &(struct listed_record){ 0 }, record, 0 });
	charge_fixed(simulator, model->fixed);
}

bool simulator_repeat(struct simulator *simulator, const struct path_model *model, const uint64_t *record,
		      uint64_t steps)
{
	uint32_t size = caches_step_size(model);
	if (size && steps > LONGEST_REPETITION / size)
		return false;
	run_caches(simulator, &(struct cache_job){ JOB_STEPS, 1, model->length, &model, &(struct listed_record){ 0 },
						   record, steps });
	return true;
}

// Nothing here waits for a model, so the CPU loads many at once. Whole arrays are copied, and the next record's
// overwrite what was too much. The thread may be writing in the trace, but the head of a record is its last store. That
// word is cleared, and so serves for constant addresses. Returns the first record that is left.
static __attribute__((noinline)) uint64_t *list_records(struct simulator *simulator, uint64_t *trace,
							const uint64_t *end, struct record *copies, struct batch *batch)
{
	branch_owners owners = { 0, 1, 2, 3, 4, 5, 6, 7 };
	struct path_model *const *models = simulator->models->by_path;
	const size_t model_count = arrlenu(models);
	uint64_t *record = trace, fixed = 0;
	size_t count = 0, branch_count = 0, jump_count = 0;
	for (; count < SIMULATED_RECORDS && record < end; count++) {
		uint64_t word = __atomic_load_n(record, __ATOMIC_ACQUIRE);
		size_t length = (uint32_t)word >> RECORD_LENGTH_SHIFT,
		       path = word % (1 << RECORD_LENGTH_SHIFT) >> RECORD_KIND_BITS;
		const struct path_model *model;
		if (UNLIKELY(path >= model_count || word & RECORD_REPEAT || !(model = models[path])))
			break;
		if (UNLIKELY(!length))
			length = *(const volatile uint16_t *)&model->length;
		__builtin_prefetch(record + WORDS_AHEAD, 1);
		word &= ~(uint64_t)(UINT32_MAX << RECORD_LENGTH_SHIFT);
		memcpy(&copies[count], &word, sizeof word);
		*record = 0;
		batch->models[count] = model;
		batch->records[count].start = (uint16_t)(record - trace);
		batch->records[count].counts = model->counts;
		memcpy(&batch->branch_codes[branch_count], model->branch_codes, sizeof model->branch_codes);
		for (size_t half = 0; half < 2; half++, owners += MAX_FRAGMENT_EXITS / 2)
			memcpy(&batch->branch_owners[branch_count + half * MAX_FRAGMENT_EXITS / 2], &owners,
			       sizeof owners);
		branch_count += model->branch_count;
		batch->jumping[jump_count] = (uint8_t)count;
		jump_count += model->has_target;
		fixed += model->fixed;
		record += length;
	}
	copies[batch->count = count] = (struct record){ 0 };
	batch->branch_count = branch_count;
	batch->jump_count = jump_count;
	charge_fixed(simulator, fixed);
	return record;
}

static void run_predictors(struct simulator *simulator, const struct batch *batch, const uint64_t *trace)
{
	uint32_t missed[BATCH_BRANCHES + SIMULATED_RECORDS + 1];
	size_t count = 0;
	for (size_t end = 0, start; (start = end) < batch->branch_count;) {
		end = LESSER(start + MOST_PREDICTED, batch->branch_count);
		for (uint64_t wrong =
			     predictor_run_branches(&simulator->predictor, batch->branch_codes + start, end - start);
		     wrong; wrong &= wrong - 1) {
			size_t owner = batch->branch_owners[end - 1 - (size_t)__builtin_ctzll(wrong)];
			const struct path_model *model = batch->models[owner / MAX_FRAGMENT_EXITS];
			missed[count++] = model->first_instruction + model->branch_places[owner % MAX_FRAGMENT_EXITS];
		}
	}
	for (const uint8_t *at = batch->jumping; at < batch->jumping + batch->jump_count; at++) {
		const struct path_model *model = batch->models[*at];
		missed[count] = model->first_instruction + model->last_place;
		count += predictor_misses_jump(&simulator->predictor, model->jump_address,
					       trace[batch->records[*at].start + model->length - 1]);
	}
	simulator->sink.count_branch_misses(simulator->sink.context, missed, count);
	simulator->sink.totals[SIM_BRANCH_MISSES] += count;
	simulator->sink.totals[SIM_CYCLES] += count * CYCLES_PER_BRANCH_MISS;
}

void simulator_run(struct simulator *simulator, uint64_t *trace, const uint64_t *end, struct simulated_batch *out)
{
	struct batch batch;
	end = end - trace > BATCH_WORDS ? trace + BATCH_WORDS : end;
	out->length = (size_t)(list_records(simulator, trace, end, out->records, &batch) - trace);
	out->count = batch.count;
	run_caches(simulator,
		   &(struct cache_job){ JOB_RECORDS, batch.count, out->length, batch.models, batch.records, trace, 0 });
	run_predictors(simulator, &batch, trace);
}
