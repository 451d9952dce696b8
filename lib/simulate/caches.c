// Most records hit in all their lines, which a few tests of their model show. What a test that fails stands for
// is run access by access.
#include "simulate/caches.h"

#include "base/hints.h"
#include "base/memory.h"
#include "simulate/cycles.h"
#include "simulate/hierarchy.h"
#include "simulate/prefetcher.h"

enum { WORDS_AHEAD = 512, WAITING_MISSES = 32, USUAL_LINE_BITS = 6 };

struct caches {
	const struct cost_sink *sink; // During a job.
	struct prefetcher prefetcher;
	struct hierarchy hierarchy;
	// The first level does not depend on the last, so its misses wait while the CPU loads their sets.
	struct first_miss {
		const struct modelled_access *access;
		uint64_t address;
	} misses[WAITING_MISSES];
	size_t miss_count;
};

struct caches *caches_create(const struct cache_model *model)
{
	struct caches *caches = NEW(struct caches);
	hierarchy_init(&caches->hierarchy, model);
	return caches;
}

void caches_destroy(struct caches *caches)
{
	hierarchy_deinit(&caches->hierarchy);
	free(caches);
}

void caches_copy(struct caches *to, const struct caches *from)
{
	to->prefetcher = from->prefetcher;
	hierarchy_copy(&to->hierarchy, &from->hierarchy);
}

// Returns the costs of the instruction.
static inline uint64_t *charge(struct caches *caches, uint32_t instruction, enum simulated_event event, uint64_t count,
			       uint64_t cycles)
{
	uint64_t *own = caches->sink->of_instruction(caches->sink->context, instruction);
	own[event] += count;
	own[SIM_CYCLES] += cycles;
	caches->sink->totals[event] += count;
	caches->sink->totals[SIM_CYCLES] += cycles;
	return own;
}

// For an access that has missed the first level.
static void follow_miss(struct caches *caches, const struct modelled_access *word, uint64_t address)
{
	uint32_t size = word->recorded.access.size;
	uint64_t last_line = (address + size - 1) >> caches->hierarchy.line_bits;
	uint64_t misses_last = hierarchy_misses_last(&caches->hierarchy, address, size);
	bool is_prefetched = !word->is_fetch && prefetcher_foresees(&caches->prefetcher, last_line);
	uint64_t cycles = word->is_fetch  ? CYCLES_PER_L1I_MISS
			  : is_prefetched ? CYCLES_PER_PREFETCHED_L1D_MISS
					  : CYCLES_PER_L1D_MISS;
	cycles += misses_last * (is_prefetched ? CYCLES_PER_PREFETCHED_LL_MISS : CYCLES_PER_LL_MISS);
	charge(caches, word->instruction, word->is_fetch ? SIM_L1I_MISSES : SIM_L1D_MISSES, 1, cycles)[SIM_LL_MISSES] +=
		misses_last;
	caches->sink->totals[SIM_LL_MISSES] += misses_last;
}

static void follow_misses(struct caches *caches)
{
	for (const struct first_miss *miss = caches->misses; miss < caches->misses + caches->miss_count; miss++)
		follow_miss(caches, miss->access, miss->address);
	caches->miss_count = 0;
}

static void note_miss(struct caches *caches, const struct modelled_access *word, uint64_t address)
{
	const uint64_t *set = hierarchy_last_set(&caches->hierarchy, address >> caches->hierarchy.line_bits);
	if (caches->miss_count == WAITING_MISSES)
		follow_misses(caches);
	__builtin_prefetch(set);
	__builtin_prefetch(set + caches->hierarchy.last_ways - 1);
	caches->misses[caches->miss_count++] = (struct first_miss){ word, address };
}

static inline void use(struct caches *caches, const struct modelled_access *word, uint64_t address)
{
	struct hierarchy *hierarchy = &caches->hierarchy;
	struct first_level *level = word->is_fetch ? &hierarchy->code : &hierarchy->data;
	struct cached_line *line = recent_line(level->recent, address, hierarchy->line_bits);
	uint64_t size = UINT64_C(1) << hierarchy->line_bits, offset = address - line->start;
	if (offset < size && offset + word->recorded.access.size <= size)
		line->used_at = ++hierarchy->clock;
	else if (hierarchy_misses_first(hierarchy, level, address, word->recorded.access.size))
		note_miss(caches, word, address);
}

static enum simulated_event event_of(const struct modelled_access *word)
{
	return word->recorded.access.is_store ? SIM_STORES : SIM_LOADS;
}

static uint64_t address_of(const struct modelled_access *word, const uint64_t *record)
{
	return (uint64_t)word->recorded.access.displacement + record[word->recorded.at];
}

static void use_lanes(struct caches *caches, const struct modelled_access *word, const uint64_t *record)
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
		use(caches, word, access->is_narrow ? (uint32_t)address : address);
		charge(caches, word->instruction, event_of(word), 1, CYCLES_PER_LANE);
	}
}

static __attribute__((noinline)) void run_in_full(struct caches *caches, const struct path_details *details,
						  const uint64_t *record)
{
	for (const struct modelled_access *word = details->accesses; word < details->accesses + details->count;
	     word++) {
		if (UNLIKELY(word->recorded.access.lanes))
			use_lanes(caches, word, record);
		else if (word->is_fetch || !details->repetition)
			use(caches, word, address_of(word, record));
	}
}

// A test of one access tells all of that, so its details need not be loaded yet.
static __attribute__((noinline)) void run_failed_test(struct caches *caches, const struct path_details *details,
						      const struct hit_test *test, const uint64_t *record)
{
	struct hierarchy *hierarchy = &caches->hierarchy;
	const struct modelled_access *word = &details->accesses[test->first];
	uint64_t address = record[test->at] + test->displacement;
	__builtin_prefetch(&word->instruction);
	if (test->first == test->last) {
		if (hierarchy_misses_first(hierarchy, &hierarchy->data, address,
					   (1U << hierarchy->line_bits) + 1 - test->room))
			note_miss(caches, word, address);
		return;
	}
	for (; word <= &details->accesses[test->last]; word++)
		if (!word->is_fetch)
			use(caches, word, address_of(word, record));
}

// How many steps after the one at `address` stay in its line.
static uint64_t steps_in_line(const struct hierarchy *hierarchy, uint64_t address, uint32_t size, bool is_backwards)
{
	uint64_t line = UINT64_C(1) << hierarchy->line_bits, offset = address & (line - 1);
	return offset + size > line ? 0 : (is_backwards ? offset : line - offset - size) / size;
}

uint32_t caches_step_size(const struct path_model *model)
{
	const struct path_details *details = model->details;
	const struct modelled_access *last = details->count ? &details->accesses[details->count - 1] : NULL;
	return last && !last->is_fetch ? last->recorded.access.size : 0;
}

// Steps that use the same lines as the one before change nothing, unless those lines evict each other.
static void run_steps(struct caches *caches, const struct path_model *model, const uint64_t *record, uint64_t steps)
{
	const struct modelled_access *end = model->details->accesses + model->details->count, *first = end;
	while (first > model->details->accesses && !first[-1].is_fetch)
		first--;
	uint32_t size = caches_step_size(model);
	bool is_backwards = arch_recorded_backwards(record);
	for (uint64_t step = 0, alike; size && step < steps; step += 1 + alike) {
		alike = caches->hierarchy.data.ways >= end - first ? UINT64_MAX : 0;
		for (const struct modelled_access *word = first; word < end; word++) {
			uint64_t address = address_of(word, record) + (is_backwards ? -step : step) * size;
			uint64_t staying = steps_in_line(&caches->hierarchy, address, size, is_backwards);
			use(caches, word, address);
			alike = LESSER(alike, staying);
		}
	}
	for (const struct modelled_access *word = first; steps && word < end; word++)
		charge(caches, word->instruction, event_of(word), steps,
		       word == first ? cycles_of_steps(model->details->repetition, steps, size) : 0);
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

// Those that pass before one fails are fetched again with it, which changes nothing.
HOT_PATH bool hits_code(struct cached_line *recent, const uint64_t *lines, size_t count, uint64_t *clock,
			unsigned line_bits)
{
	for (const uint64_t *start = lines; start != lines + count; start++) {
		struct cached_line *line = recent_line(recent, *start, line_bits);
		if (UNLIKELY(line->start != *start))
			return false;
		line->used_at = ++*clock;
	}
	return true;
}

HOT_PATH bool hits_data(struct cached_line *recent, const struct hit_test *test, const uint64_t *record, uint64_t clock,
			unsigned line_bits)
{
	uint64_t address = record[test->at] + test->displacement;
	struct cached_line *line = recent_line(recent, address, line_bits);
	uint64_t offset = address - *(volatile uint64_t *)&line->start;
	if (UNLIKELY(offset >= test->room) && !hits_next(recent, line, offset, clock, line_bits))
		return false;
	line->used_at = clock;
	return true;
}

HOT_PATH void run_records(struct caches *caches, const struct cache_job *job, unsigned line_bits)
{
	struct hierarchy *hierarchy = &caches->hierarchy;
	struct cached_line *data = hierarchy->data.recent, *code = hierarchy->code.recent;
	const struct path_model *const *models = job->models;
	const struct listed_record *records = job->records;
	const uint64_t *words = job->words;
	uint64_t clock = hierarchy->clock;
	for (size_t at = 0, count = job->count; at < count; at++) {
		const uint64_t *record = words + records[at].start;
		__builtin_prefetch(record + WORDS_AHEAD);
		const struct hit_test *test = models[at]->tests, *end = test + records[at].counts.data;
		if (UNLIKELY(!hits_code(code, (const uint64_t *)end, records[at].counts.lines, &clock, line_bits))) {
			hierarchy->clock = clock;
			run_in_full(caches, models[at]->details, record);
			clock = hierarchy->clock;
			continue;
		}
		for (; test != end; test++) {
			if (LIKELY(hits_data(data, test, record, ++clock, line_bits)))
				continue;
			hierarchy->clock = clock;
			run_failed_test(caches, models[at]->details, test, record);
			clock = hierarchy->clock;
		}
	}
	hierarchy->clock = clock;
}

static __attribute__((noinline)) void run_usual_records(struct caches *caches, const struct cache_job *job)
{
	run_records(caches, job, USUAL_LINE_BITS);
}

void caches_run(struct caches *caches, const struct cache_job *job, const struct cost_sink *sink)
{
	caches->sink = sink;
	if (job->kind == JOB_INSTRUCTION)
		run_in_full(caches, job->models[0]->details, job->words);
	else if (job->kind == JOB_STEPS)
		run_steps(caches, job->models[0], job->words, job->steps);
	else if (caches->hierarchy.line_bits == USUAL_LINE_BITS)
		run_usual_records(caches, job);
	else
		run_records(caches, job, caches->hierarchy.line_bits);
	follow_misses(caches);
}
