// Paths are short, and a loop over each would end where no CPU predicts it. So the models of many records are first
// laid end to end, and then one loop runs through all their accesses, and another through all their branches.
#include "simulate/simulator.h"

#include "account/state.h"
#include "base/memory.h"
#include "simulate/cycles.h"
#include "simulate/hierarchy.h"
#include "simulate/prefetcher.h"

#include <string.h>

#define LONGEST_REPETITION (UINT64_C(1) << 38) // In bytes.
enum { BATCH_WORDS = 512, LONGEST_RECORD_WORDS = LONGEST_RECORD / sizeof(uint64_t) };
enum { BATCH_BRANCHES = SIMULATED_RECORDS * MAX_FRAGMENT_EXITS };

struct simulator {
	struct cost_sink sink;
	struct prefetcher prefetcher;
	struct hierarchy hierarchy;
	struct predictor predictor;
};

// The models of records that follow each other.
struct batch {
	size_t length, branch_count, jump_count;
	uint64_t fixed;
	const struct path_model *models[SIMULATED_RECORDS];
	uint16_t starts[SIMULATED_RECORDS];
	uint8_t jumping[SIMULATED_RECORDS];		    // The records that have a target.
	uint8_t owners[BATCH_WORDS + LONGEST_RECORD_WORDS]; // The record of each word.
	uint64_t displacements[BATCH_WORDS + LONGEST_RECORD_WORDS];
	uint8_t room[BATCH_WORDS + LONGEST_RECORD_WORDS];
	struct branch branches[BATCH_BRANCHES];
	struct indirect_jump jumps[SIMULATED_RECORDS];
};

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
static void follow_miss(struct simulator *simulator, const struct modelled_word *word, uint64_t address)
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

static void use(struct simulator *simulator, const struct modelled_word *word, uint64_t address)
{
	if (hierarchy_misses_first(&simulator->hierarchy, address, word->recorded.access.size))
		follow_miss(simulator, word, address);
}

static enum simulated_event event_of(const struct modelled_word *word)
{
	return word->recorded.access.is_store ? SIM_STORES : SIM_LOADS;
}

static uint64_t address_of(const struct modelled_word *word, const uint64_t *record)
{
	return (uint64_t)word->recorded.access.displacement + (word->is_fetch ? 0 : record[word->recorded.at]);
}

static void use_lanes(struct simulator *simulator, const struct modelled_word *word, const uint64_t *record)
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

static void run_word(struct simulator *simulator, const struct modelled_word *word, const uint64_t *record)
{
	if (word->recorded.access.lanes)
		use_lanes(simulator, word, record);
	else if (word->recorded.access.size)
		use(simulator, word, address_of(word, record));
}

void simulator_run_one(struct simulator *simulator, const struct path_model *model, const uint64_t *record)
{
	for (const struct modelled_word *word = model->details->words; word < model->details->words + model->length;
	     word++)
		if (word->is_fetch ? word == model->details->words : !model->details->repetition)
			run_word(simulator, word, record);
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
	const struct modelled_word *end = model->details->words + model->length, *first = end;
	while (first > model->details->words && first[-1].recorded.at)
		first--;
	if (first == end) // It moves to or from a port.
		return true;
	uint32_t size = first->recorded.access.size;
	bool is_backwards = arch_recorded_backwards(record);
	if (steps > LONGEST_REPETITION / size)
		return false;
	for (uint64_t step = 0, alike; step < steps; step += 1 + alike) {
		alike = simulator->hierarchy.data.ways >= end - first ? UINT64_MAX : 0;
		for (const struct modelled_word *word = first; word < end; word++) {
			uint64_t address = address_of(word, record) + (is_backwards ? -step : step) * size;
			uint64_t staying = steps_in_line(&simulator->hierarchy, address, size, is_backwards);
			use(simulator, word, address);
			alike = LESSER(alike, staying);
		}
	}
	for (const struct modelled_word *word = first; steps && word < end; word++)
		charge(simulator, word->instruction, event_of(word), steps,
		       word == first ? cycles_of_steps(model->details->repetition, steps, size) : 0);
	return true;
}

static inline void copy_part(struct batch *batch, size_t at, const struct model_part *part, uint64_t owners)
{
	memcpy(&batch->displacements[at], part->displacements, sizeof part->displacements);
	memcpy(&batch->room[at], part->room, sizeof part->room);
	memcpy(&batch->owners[at], &owners, sizeof owners);
}
_Static_assert(PART_WORDS == sizeof(uint64_t) && SIMULATED_RECORDS <= UINT8_MAX, "a word holds the owners of a part");

// Each part is copied whole, and the next record's overwrites what was too much. The first word holds no address, so it
// is taken from its displacement. The thread may be writing in the trace, but the head of a record is its last store.
static __attribute__((noinline)) size_t lay_out(struct path_model *const *models, size_t model_count,
						const uint64_t *trace, size_t most_words, struct record *records,
						struct batch *batch)
{
	const uint64_t one_each = UINT64_MAX / UINT8_MAX;
	size_t count = 0, at = 0, branch_count = 0, jump_count = 0;
	uint64_t fixed = 0;
	for (; count < SIMULATED_RECORDS && at < most_words; count++) {
		const struct record *record = (const struct record *)&trace[at];
		uint32_t head = __atomic_load_n(&record->head, __ATOMIC_ACQUIRE),
			 plain = head % (1 << RECORD_LENGTH_SHIFT);
		size_t length = head >> RECORD_LENGTH_SHIFT;
		const struct path_model *model;
		if (UNLIKELY(plain >> RECORD_KIND_BITS >= model_count || head & RECORD_REPEAT ||
			     !(model = models[plain >> RECORD_KIND_BITS])))
			break;
		__builtin_prefetch(&trace[at + BATCH_WORDS]);
		copy_part(batch, at, model->parts, count * one_each);
		batch->displacements[at] = model->parts->displacements[0] - trace[at];
		if (UNLIKELY(length - 1 >= PART_WORDS)) {
			length = model->length;
			for (size_t word = PART_WORDS; word < length; word += PART_WORDS)
				copy_part(batch, at + word, &model->parts[word / PART_WORDS], count * one_each);
		} else if (UNLIKELY(length ^ model->length)) {
			break;
		}
		memcpy(&batch->branches[branch_count], model->branches, sizeof model->branches);
		if (UNLIKELY(model->branch_count > USUAL_BRANCHES))
			memcpy(&batch->branches[branch_count], model->details->branches,
			       sizeof model->details->branches);
		branch_count += model->branch_count;
		batch->jumping[jump_count] = (uint8_t)count;
		jump_count += model->has_target;
		fixed += model->fixed;
		batch->models[count] = model;
		batch->starts[count] = (uint16_t)at;
		records[count] = (struct record){ plain, record->sp };
		at += length;
	}
	batch->length = at;
	batch->branch_count = branch_count;
	batch->jump_count = jump_count;
	batch->fixed = fixed;
	return count;
}

// A target is no address either.
static void lay_out_jumps(const uint64_t *trace, struct batch *batch)
{
	for (size_t i = 0; i < batch->jump_count; i++) {
		const struct path_model *model = batch->models[batch->jumping[i]];
		size_t at = batch->starts[batch->jumping[i]] + model->length - 1U;
		batch->jumps[i] =
			(struct indirect_jump){ model->last_instruction, (uint32_t)model->jump_address, trace[at] };
		batch->displacements[at] -= trace[at];
	}
}

// Returns the first word from `at` on that does not plainly hit.
static inline size_t run_hits(struct hierarchy *hierarchy, const struct batch *batch, const uint64_t *trace, size_t at)
{
	const uint64_t *starts = hierarchy->starts, clock = hierarchy->clock + 1 - at;
	uint64_t *used_at = hierarchy->used_at;
	const unsigned line_bits = hierarchy->line_bits;
	const size_t length = batch->length;
#pragma GCC unroll 4
	for (; at < length; at++) {
		uint64_t address = trace[at] + batch->displacements[at];
		uint32_t way = hierarchy->hints[(address >> line_bits) % HINTS];
		if (UNLIKELY(address - starts[way] >= batch->room[at]))
			break;
		used_at[way] = clock + at;
	}
	hierarchy->clock = clock + at;
	return at;
}

static const struct modelled_word *word_at(const struct batch *batch, size_t at)
{
	return &batch->models[batch->owners[at]]->details->words[at - batch->starts[batch->owners[at]]];
}

// An instruction misses once, even if both its lines do.
static void follow_misses(struct simulator *simulator, const struct batch *batch, const uint64_t *trace,
			  const uint16_t *missed, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		const struct modelled_word *word = word_at(batch, missed[i]);
		size_t start = batch->starts[batch->owners[missed[i]]];
		bool is_second_line = word->is_fetch && i && missed[i - 1] + 1 == missed[i] && missed[i] > start &&
				      word[-1].is_fetch && word[-1].instruction == word->instruction;
		if (!is_second_line && word->recorded.access.size)
			follow_miss(simulator, word, address_of(word, trace + start));
	}
}

// The first level does not depend on the last, so its misses are followed afterwards, when their sets have been loaded.
static __attribute__((noinline)) void run_accesses(struct simulator *simulator, struct batch *batch,
						   const uint64_t *trace)
{
	struct hierarchy *hierarchy = &simulator->hierarchy;
	uint16_t missed[COUNT_OF(batch->room)];
	size_t count = 0;
	for (size_t at = 0; (at = run_hits(hierarchy, batch, trace, at)) < batch->length; at++) {
		uint64_t address = trace[at] + batch->displacements[at];
		if (LIKELY(batch->room[at])) {
			__builtin_prefetch(hierarchy_last_set(hierarchy, address >> hierarchy->line_bits));
			missed[count] = (uint16_t)at;
			count += hierarchy_misses_first(hierarchy, address,
							(1U << hierarchy->line_bits) + 1 - batch->room[at]);
			continue;
		}
		follow_misses(simulator, batch, trace, missed, count);
		count = 0;
		run_word(simulator, word_at(batch, at), trace + batch->starts[batch->owners[at]]);
	}
	follow_misses(simulator, batch, trace, missed, count);
}

static void run_branches(struct simulator *simulator, const struct batch *batch)
{
	uint32_t missed[BATCH_BRANCHES + SIMULATED_RECORDS];
	size_t count = predictor_run_branches(&simulator->predictor, batch->branches, batch->branch_count, missed);
	count += predictor_run_jumps(&simulator->predictor, batch->jumps, batch->jump_count, missed + count);
	for (size_t i = 0; i < count; i++)
		charge(simulator, missed[i], SIM_BRANCH_MISSES, 1, CYCLES_PER_BRANCH_MISS);
}

void simulator_run(struct simulator *simulator, struct path_model *const *models, size_t model_count,
		   const uint64_t *trace, const uint64_t *end, struct simulated_batch *out)
{
	struct batch batch;
	size_t most_words = LESSER((size_t)(end - trace), (size_t)BATCH_WORDS);
	out->count = lay_out(models, model_count, trace, most_words, out->records, &batch);
	lay_out_jumps(trace, &batch);
	out->records[out->count] = (struct record){ 0 };
	out->length = batch.length;
	run_accesses(simulator, &batch, trace);
	run_branches(simulator, &batch);
	charge_fixed(simulator, batch.fixed);
}
