// Jobs are handed over in blocks, so that either side sleeps and wakes seldom. Neither spins, as the program may need
// the CPU.
#include "simulate/worker.h"

#include "base/memory.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <string.h>

enum { BLOCKS = 8, BLOCK_WORDS = 32 << 10, STACK_SIZE = 256 << 10 };
_Static_assert(BLOCK_WORDS >= 2 * (int)MOST_JOB_WORDS, "a block holds any job");

struct queued_job {
	struct cache_job job; // Its arrays follow.
	size_t size;	      // With those, in words.
};

struct block {
	struct caches *caches; // NULL to end the thread.
	size_t used;
	// A damaged record may be shorter than its model says.
	uint64_t words[BLOCK_WORDS + LONGEST_RECORD / sizeof(uint64_t)];
};

struct tally_entry {
	uint64_t costs[SIM_EVENT_COUNT];
	bool is_listed;
};

// What the jobs have cost since the worker was last settled.
struct tally {
	uint64_t totals[SIM_EVENT_COUNT];
	struct tally_entry *entries; // By instruction.
	uint32_t *listed;
	size_t listed_count;
};

struct cache_worker {
	pthread_t thread;
	sem_t posted, done; // They count blocks.
	size_t filling;	    // The index of a block.
	size_t away;	    // The blocks that have been posted, and are not known to be done.
	size_t capacity;    // Of the tally.
	struct block blocks[BLOCKS];
	struct tally tally;
};

static uint64_t *costs_of(void *context, uint32_t instruction)
{
	struct tally *tally = context;
	struct tally_entry *entry = &tally->entries[instruction];
	if (!entry->is_listed)
		tally->listed[tally->listed_count++] = instruction;
	entry->is_listed = true;
	return entry->costs;
}

static void run_block(const struct block *block, struct tally *tally)
{
	const struct cost_sink sink = { .totals = tally->totals, .of_instruction = costs_of, .context = tally };
	for (size_t at = 0; at < block->used;) {
		const struct queued_job *queued = (const struct queued_job *)&block->words[at];
		caches_run(block->caches, &queued->job, &sink);
		at += queued->size;
	}
}

// It fails only when it is interrupted.
static void wait_for(sem_t *semaphore)
{
	while (sem_wait(semaphore) != 0)
		continue;
}

static void *work(void *context)
{
	struct cache_worker *worker = context;
	for (size_t at = 0;; at = (at + 1) % BLOCKS) {
		wait_for(&worker->posted);
		if (!worker->blocks[at].caches)
			return NULL;
		run_block(&worker->blocks[at], &worker->tally);
		sem_post(&worker->done);
	}
}

// It takes no signals, as those are to interrupt the tracer's waits.
static bool start(struct cache_worker *worker)
{
	pthread_attr_t attributes;
	sigset_t all, former;
	sigfillset(&all);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	pthread_sigmask(SIG_SETMASK, &all, &former);
	bool has_started = pthread_create(&worker->thread, &attributes, work, worker) == 0;
	pthread_sigmask(SIG_SETMASK, &former, NULL);
	pthread_attr_destroy(&attributes);
	return has_started;
}

struct cache_worker *worker_create(void)
{
	SCOPED(free) struct cache_worker *worker = NEW(struct cache_worker);
	sem_init(&worker->posted, 0, 0);
	sem_init(&worker->done, 0, 0);
	return start(worker) ? TAKE(worker) : NULL;
}

void worker_destroy(struct cache_worker *worker)
{
	worker->blocks[worker->filling].caches = NULL;
	sem_post(&worker->posted);
	pthread_join(worker->thread, NULL);
	sem_destroy(&worker->posted);
	sem_destroy(&worker->done);
	free(worker->tally.entries);
	free(worker->tally.listed);
	free(worker);
}

static void wait_until_away(struct cache_worker *worker, size_t most)
{
	for (; worker->away > most; worker->away--)
		wait_for(&worker->done);
}

bool worker_is_idle(struct cache_worker *worker)
{
	while (worker->away && sem_trywait(&worker->done) == 0)
		worker->away--;
	return !worker->away;
}

static struct block *post_block(struct cache_worker *worker)
{
	sem_post(&worker->posted);
	worker->away++;
	wait_until_away(worker, BLOCKS - 1);
	worker->filling = (worker->filling + 1) % BLOCKS;
	worker->blocks[worker->filling].used = 0;
	return &worker->blocks[worker->filling];
}

// It grows before the jobs are posted, so that the worker's thread allocates nothing.
static void grow_tally(struct cache_worker *worker, size_t capacity)
{
	struct tally *tally = &worker->tally;
	struct tally_entry *entries = allocate(capacity, sizeof *entries);
	wait_until_away(worker, 0);
	for (size_t i = 0; i < tally->listed_count; i++)
		entries[tally->listed[i]] = tally->entries[tally->listed[i]];
	free(tally->entries);
	tally->entries = entries;
	tally->listed = reallocate(tally->listed, capacity * sizeof *tally->listed);
	worker->capacity = capacity;
}

void worker_add(struct cache_worker *worker, struct caches *caches, const struct cache_job *job,
		uint32_t instruction_count)
{
	size_t head = sizeof(struct queued_job) / sizeof(uint64_t), records = (job->count + 1) / 2,
	       size = head + job->count + records + job->length;
	struct block *block = &worker->blocks[worker->filling];
	if (instruction_count >= worker->capacity)
		grow_tally(worker, 2 * (size_t)instruction_count + 1);
	if (block->used + size > BLOCK_WORDS)
		block = post_block(worker);
	uint64_t *at = &block->words[block->used];
	struct queued_job *queued = (struct queued_job *)at;
	*queued = (struct queued_job){ *job, size };
	queued->job.models = memcpy(at + head, job->models, job->count * sizeof(void *));
	queued->job.records = memcpy(at + head + job->count, job->records, job->count * sizeof *job->records);
	queued->job.words = memcpy(at + size - job->length, job->words, job->length * sizeof *job->words);
	block->caches = caches;
	block->used += size;
}

// Running the last block here is quicker than waking the thread for it.
void worker_settle(struct cache_worker *worker, const struct cost_sink *sink)
{
	struct tally *tally = &worker->tally;
	wait_until_away(worker, 0);
	run_block(&worker->blocks[worker->filling], tally);
	worker->blocks[worker->filling].used = 0;
	for (size_t i = 0; i < tally->listed_count; i++) {
		struct tally_entry *entry = &tally->entries[tally->listed[i]];
		uint64_t *own = sink->of_instruction(sink->context, tally->listed[i]);
		for (size_t event = 0; event < SIM_EVENT_COUNT; event++)
			own[event] += entry->costs[event];
		*entry = (struct tally_entry){ 0 };
	}
	for (size_t event = 0; event < SIM_EVENT_COUNT; event++)
		sink->totals[event] += tally->totals[event];
	memset(tally->totals, 0, sizeof tally->totals);
	tally->listed_count = 0;
}
