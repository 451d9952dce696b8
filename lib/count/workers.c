#include "count/workers.h"

#include "simulate/simulator.h"
#include "trace/tracer.h"

enum { MOST_WORKERS = 3 }; // One replay keeps no more busy.

static struct simulator *simulator_of(const struct thread *thread)
{
	return translation_of(thread)->replay.simulator;
}

static bool is_in_use(const struct lent_worker *lent)
{
	return lent->thread && simulator_worker(simulator_of(lent->thread)) == lent->worker;
}

// The thread that has one may have gone to sleep, so one that is idle is taken from it if no other can be had.
static struct lent_worker *find_worker(struct count_engine *engine, size_t most)
{
	FOR_EACH(lent, engine->workers)
		if (!is_in_use(lent))
			return lent;
	struct cache_worker *worker = arrlenu(engine->workers) < most ? worker_create() : NULL;
	if (worker) {
		arrput(engine->workers, ((struct lent_worker){ .worker = worker }));
		return &arrlast(engine->workers);
	}
	FOR_EACH(lent, engine->workers) {
		if (!worker_is_idle(lent->worker))
			continue;
		simulator_settle(simulator_of(lent->thread));
		return lent;
	}
	return NULL;
}

void workers_lend(struct thread *thread)
{
	if (!simulator_of(thread) || simulator_worker(simulator_of(thread)))
		return;
	size_t most = LESSER(tracer_cpus(thread->task->tracer) - 1, (unsigned)MOST_WORKERS);
	struct lent_worker *lent = find_worker(count_engine_of(thread), most);
	if (!lent)
		return;
	lent->thread = thread;
	simulator_use_worker(simulator_of(thread), lent->worker);
}

void workers_reclaim(struct thread *thread)
{
	struct cache_worker *worker = simulator_of(thread) ? simulator_worker(simulator_of(thread)) : NULL;
	if (worker && !translation_of(thread)->is_behind && worker_is_idle(worker))
		simulator_settle(simulator_of(thread));
}

size_t workers_in_use(const struct count_engine *engine)
{
	size_t count = 0;
	FOR_EACH(lent, engine->workers)
		count += is_in_use(lent);
	return count;
}

void workers_forget(struct thread *thread)
{
	FOR_EACH(lent, count_engine_of(thread)->workers)
		lent->thread = lent->thread == thread ? NULL : lent->thread;
}

void workers_release(struct count_engine *engine)
{
	FOR_EACH(lent, engine->workers)
		worker_destroy(lent->worker);
	arrfree(engine->workers);
}
