// Most records hit in all their lines, which a few tests of their model show. From a test that fails, the rest of a
// record is run access by access.
#include "simulate/simulator.h"

#include "base/hints.h"
#include "base/memory.h"
#include "simulate/cycles.h"
#include "simulate/hierarchy.h"
#include "simulate/prefetcher.h"

#include <string.h>

#define LONGEST_REPETITION (UINT64_C(1) << 38) // In bytes.
enum { WORDS_AHEAD = 512, WAITING_MISSES = 32, USUAL_LINE_BITS = 6 };
enum { BATCH_BRANCHES = SIMULATED_RECORDS * MAX_FRAGMENT_EXITS };

enum { ALL_ACCESSES = UINT16_MAX, NO_ACCESS };

struct simulator {
	struct cost_sink sink;
	struct prefetcher prefetcher;
	struct hierarchy hierarchy;
	struct predictor predictor;
	// The first level does not depend on the last, so its misses wait while the CPU loads their sets.
	struct first_miss {
		const struct modelled_access *access;
		uint64_t address;
	} misses[WAITING_MISSES];
	size_t miss_count;
};

// Records that follow each other, and what the predictors get of them.
struct batch {
	const struct path_model *models[SIMULATED_RECORDS];
	const uint64_t *words[SIMULATED_RECORDS];
	uint8_t branch_codes[BATCH_BRANCHES];
	uint16_t branch_owners[BATCH_BRANCHES]; // Each is its record's index, and below that its own in the model.
	uint8_t jumping[SIMULATED_RECORDS];	// The records that have a target.
	size_t count, branch_count, jump_count;
};
typedef uint16_t branch_owners __attribute__((vector_size(MAX_FRAGMENT_EXITS)));
_Static_assert(MAX_FRAGMENT_EXITS == 16, "two vectors hold the owners of a record's branches");

struct simulator *simulator_create(const struct cache_model *caches, struct cost_sink sink)
{
	struct simulator *simulator = NEW(struct simulator);
	simulator->sink = sink;
	hierarchy_init(&simulator->hierarchy, caches);
	return simulator;
}

void simulator_destroy(struct simulator *simulator)
{
	if (simulator)
		hierarchy_deinit(&simulator->hierarchy);
	free(simulator);
}

void simulator_copy(struct simulator *to, const struct simulator *from)
{
	to->prefetcher = from->prefetcher;
	to->predictor = from->predictor;
	hierarchy_copy(&to->hierarchy, &from->hierarchy);
}

// Returns the costs of the instruction.
static inline uint64_t *charge(struct simulator *simulator, uint32_t instruction, enum simulated_event event,
			       uint64_t count, uint64_t cycles)
{
	uint64_t *own = simulator->sink.of_instruction(simulator->sink.context, instruction);
	own[event] += count;
	own[SIM_CYCLES] += cycles;
	simulator->sink.totals[event] += count;
	simulator->sink.totals[SIM_CYCLES] += cycles;
	return own;
}

static void charge_fixed(struct simulator *simulator, uint64_t fixed)
{
	simulator->sink.totals[SIM_LOADS] += fixed % (1 << FIXED_COUNT_BITS);
	simulator->sink.totals[SIM_STORES] += (fixed >> FIXED_COUNT_BITS) % (1 << FIXED_COUNT_BITS);
	simulator->sink.totals[SIM_CYCLES] += fixed >> 2 * FIXED_COUNT_BITS;
}

// For an access that has missed the first level.
static void follow_miss(struct simulator *simulator, const struct modelled_access *word, uint64_t address)
{
	uint32_t size = word->recorded.access.size;
	uint64_t last_line = (address + size - 1) >> simulator->hierarchy.line_bits;
	uint64_t misses_last = hierarchy_misses_last(&simulator->hierarchy, address, size);
	bool is_prefetched = !word->is_fetch && prefetcher_foresees(&simulator->prefetcher, last_line);
	uint64_t cycles = word->is_fetch  ? CYCLES_PER_L1I_MISS
			  : is_prefetched ? CYCLES_PER_PREFETCHED_L1D_MISS
					  : CYCLES_PER_L1D_MISS;
	cycles += misses_last * (is_prefetched ? CYCLES_PER_PREFETCHED_LL_MISS : CYCLES_PER_LL_MISS);
	charge(simulator, word->instruction, word->is_fetch ? SIM_L1I_MISSES : SIM_L1D_MISSES, 1,
	       cycles)[SIM_LL_MISSES] += misses_last;
	simulator->sink.totals[SIM_LL_MISSES] += misses_last;
}

static void follow_misses(struct simulator *simulator)
{
	for (const struct first_miss *miss = simulator->misses; miss < simulator->misses + simulator->miss_count;
	     miss++)
		follow_miss(simulator, miss->access, miss->address);
	simulator->miss_count = 0;
}

static void note_miss(struct simulator *simulator, const struct modelled_access *word, uint64_t address)
{
	const uint64_t *set = hierarchy_last_set(&simulator->hierarchy, address >> simulator->hierarchy.line_bits);
	if (simulator->miss_count == WAITING_MISSES)
		follow_misses(simulator);
	__builtin_prefetch(set);
	__builtin_prefetch(set + simulator->hierarchy.last_ways - 1);
	simulator->misses[simulator->miss_count++] = (struct first_miss){ word, address };
}

static inline void use(struct simulator *simulator, const struct modelled_access *word, uint64_t address)
{
	struct hierarchy *hierarchy = &simulator->hierarchy;
	struct first_level *level = word->is_fetch ? &hierarchy->code : &hierarchy->data;
	struct cached_line *line = recent_line(level->recent, address, hierarchy->line_bits);
	uint64_t size = UINT64_C(1) << hierarchy->line_bits, offset = address - line->start;
	if (offset < size && offset + word->recorded.access.size <= size)
		line->used_at = ++hierarchy->clock;
	else if (hierarchy_misses_first(hierarchy, level, address, word->recorded.access.size))
		note_miss(simulator, word, address);
}

static enum simulated_event event_of(const struct modelled_access *word)
{
	return word->recorded.access.is_store ? SIM_STORES : SIM_LOADS;
}

static uint64_t address_of(const struct modelled_access *word, const uint64_t *record)
{
	return (uint64_t)word->recorded.access.displacement + record[word->recorded.at];
}

static void use_lanes(struct simulator *simulator, const struct modelled_access *word, const uint64_t *record)
{
	const struct access *access = &word->recorded.access;
	const uint64_t *indexes = record + word->recorded.indexes_at, *mask = record + word->recorded.mask_at;
	for (size_t lane = 0; lane < access->lanes; lane++) {
		if (access->mask_is_vector ? ((const int8_t *)mask)[(lane + 1) * access->size - 1] >= 0
					   : !(*mask >> lane & 1))
			continue;
		uint64_t index = access->index_size == sizeof *indexes ? indexes[lane]
								       : (uint64_t)((const int32_t *)indexes)[lane];
		uint64_t address = address_of(word, record) + (index << access->shift);
		use(simulator, word, access->is_narrow ? (uint32_t)address : address);
		charge(simulator, word->instruction, event_of(word), 1, CYCLES_PER_LANE);
	}
}

// From the access with that index on, or from the start and with the fetches if it is ALL_ACCESSES.
static __attribute__((noinline)) void run_in_full(struct simulator *simulator, const struct path_details *details,
						  const uint64_t *record, size_t first)
{
	bool fetches = first == ALL_ACCESSES;
	for (const struct modelled_access *word = details->accesses + (fetches ? 0 : first);
	     word < details->accesses + details->count; word++) {
		if (UNLIKELY(word->recorded.access.lanes))
			use_lanes(simulator, word, record);
		else if (word->is_fetch ? fetches : !details->repetition)
			use(simulator, word, address_of(word, record));
	}
}

void simulator_run_one(struct simulator *simulator, const struct path_model *model, const uint64_t *record)
{
	run_in_full(simulator, model->details, record, ALL_ACCESSES);
	follow_misses(simulator);
	charge_fixed(simulator, model->fixed);
}

// How many steps after the one at `address` stay in its line.
static uint64_t steps_in_line(const struct hierarchy *hierarchy, uint64_t address, uint32_t size, bool is_backwards)
{
	uint64_t line = UINT64_C(1) << hierarchy->line_bits, offset = address & (line - 1);
	return offset + size > line ? 0 : (is_backwards ? offset : line - offset - size) / size;
}

// Steps that use the same lines as the one before change nothing, unless those lines evict each other.
bool simulator_repeat(struct simulator *simulator, const struct path_model *model, const uint64_t *record,
		      uint64_t steps)
{
	const struct modelled_access *end = model->details->accesses + model->details->count, *first = end;
	while (first > model->details->accesses && !first[-1].is_fetch)
		first--;
	if (first == end) // It moves to or from a port.
		return true;
	uint32_t size = first->recorded.access.size;
	bool is_backwards = arch_recorded_backwards(record);
	if (steps > LONGEST_REPETITION / size)
		return false;
	for (uint64_t step = 0, alike; step < steps; step += 1 + alike) {
		alike = simulator->hierarchy.data.ways >= end - first ? UINT64_MAX : 0;
		for (const struct modelled_access *word = first; word < end; word++) {
			uint64_t address = address_of(word, record) + (is_backwards ? -step : step) * size;
			uint64_t staying = steps_in_line(&simulator->hierarchy, address, size, is_backwards);
			use(simulator, word, address);
			alike = LESSER(alike, staying);
		}
	}
	follow_misses(simulator);
	for (const struct modelled_access *word = first; steps && word < end; word++)
		charge(simulator, word->instruction, event_of(word), steps,
		       word == first ? cycles_of_steps(model->details->repetition, steps, size) : 0);
	return true;
}

// For a test whose bytes reach into the next line. `offset` is from the start of the line that is at their first place.
HOT_PATH bool hits_next(struct cached_line *recent, const struct cached_line *first, uint64_t offset, uint64_t clock,
			unsigned line_bits)
{
	uint64_t next = first->start + (UINT64_C(1) << line_bits);
	struct cached_line *second = recent_line(recent, next, line_bits);
	if (offset >> line_bits || second->start != next)
		return false;
	second->used_at = clock;
	return true;
}

// Returns where run_in_full is to go on, or NO_ACCESS. Lines of code that have passed may be fetched again, which
// changes nothing.
HOT_PATH size_t run_tests(struct cached_line *data, struct cached_line *code, const struct path_model *model,
			  const uint64_t *record, uint64_t *clock, unsigned line_bits)
{
	const uint64_t *lines = model_lines(model);
	if (UNLIKELY(model->needs_details))
		return ALL_ACCESSES;
	for (const uint64_t *start = lines, *end = start + model->line_count; start != end; start++) {
		struct cached_line *line = recent_line(code, *start, line_bits);
		if (UNLIKELY(line->start != *start))
			return ALL_ACCESSES;
		line->used_at = ++*clock;
	}
	for (const struct hit_test *test = model->tests; test != (const void *)lines; test++) {
		uint64_t address = record[test->at] + test->displacement;
		struct cached_line *line = recent_line(data, address, line_bits);
		uint64_t offset = address - *(volatile uint64_t *)&line->start;
		++*clock;
		if (UNLIKELY(offset >= test->room) && !hits_next(data, line, offset, *clock, line_bits))
			return test->first;
		line->used_at = *clock;
	}
	return NO_ACCESS;
}

// Nothing here waits for a model, so the CPU loads many at once. Whole arrays are copied, and the next record's
// overwrite what was too much. The thread may be writing in the trace, but the head of a record is its last store. That
// word is cleared, and so serves for constant addresses. Returns the first record that is left.
static __attribute__((noinline)) uint64_t *list_records(struct simulator *simulator, struct path_model *const *models,
							size_t model_count, uint64_t *record, const uint64_t *end,
							struct record *copies, struct batch *batch)
{
	branch_owners owners = { 0, 1, 2, 3, 4, 5, 6, 7 };
	uint64_t fixed = 0;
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
		__builtin_prefetch(model->tests);
		word &= ~(uint64_t)(UINT32_MAX << RECORD_LENGTH_SHIFT);
		memcpy(&copies[count], &word, sizeof word);
		*record = 0;
		batch->models[count] = model;
		batch->words[count] = record;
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

HOT_PATH void run_caches(struct simulator *simulator, const struct batch *batch, unsigned line_bits)
{
	struct hierarchy *hierarchy = &simulator->hierarchy;
	struct cached_line *data = hierarchy->data.recent, *code = hierarchy->code.recent;
	uint64_t clock = hierarchy->clock;
	for (size_t at = 0; at < batch->count; at++) {
		size_t first = run_tests(data, code, batch->models[at], batch->words[at], &clock, line_bits);
		if (LIKELY(first == NO_ACCESS))
			continue;
		hierarchy->clock = clock;
		run_in_full(simulator, batch->models[at]->details, batch->words[at], first);
		clock = hierarchy->clock;
	}
	hierarchy->clock = clock;
}

static __attribute__((noinline)) void run_usual_caches(struct simulator *simulator, const struct batch *batch)
{
	run_caches(simulator, batch, USUAL_LINE_BITS);
}

static void run_predictors(struct simulator *simulator, const struct batch *batch)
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
					       batch->words[*at][model->length - 1]);
	}
	simulator->sink.count_branch_misses(simulator->sink.context, missed, count);
	simulator->sink.totals[SIM_BRANCH_MISSES] += count;
	simulator->sink.totals[SIM_CYCLES] += count * CYCLES_PER_BRANCH_MISS;
}

void simulator_run(struct simulator *simulator, struct path_model *const *models, size_t model_count, uint64_t *trace,
		   const uint64_t *end, struct simulated_batch *out)
{
	struct batch batch;
	out->length = (size_t)(list_records(simulator, models, model_count, trace, end, out->records, &batch) - trace);
	out->count = batch.count;
	if (simulator->hierarchy.line_bits == USUAL_LINE_BITS)
		run_usual_caches(simulator, &batch);
	else
		run_caches(simulator, &batch, simulator->hierarchy.line_bits);
	run_predictors(simulator, &batch);
	follow_misses(simulator);
}
