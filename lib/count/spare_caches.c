#include "count/spare_caches.h"

#include <sys/shm.h>

enum { MOST_SPARE = 32, CODE_ACCESS = SHM_RDONLY | SHM_EXEC };

static void release(struct spare_cache *spare)
{
	cache_destroy(spare->cache);
	pages_release(&spare->pages);
	shared_unmap(NULL, &spare->code);
}

static bool take_spare(struct thread *thread, struct translator *translator)
{
	struct count_engine *engine = count_engine_of(thread);
	for (size_t i = arrlenu(engine->spare); i--;) {
		struct spare_cache spare = engine->spare[i];
		if (spare.program != translator->program || spare.bias != translator->bias)
			continue;
		if (!shared_attach_again(thread, &spare.code, CODE_ACCESS))
			return false;
		arrdel(engine->spare, i);
		translator->code = spare.code;
		translator->cache = spare.cache;
		pages_release(&translator->pages);
		translator->pages = spare.pages;
		pages_distrust(&translator->pages);
		return true;
	}
	return false;
}

bool spare_caches_take(struct thread *thread)
{
	struct translator *translator = translator_of(thread->space);
	const struct loaded *first = thread->space->modules;
	translator->program = first ? first->module.binary : NULL;
	translator->bias = first ? first->module.bias : 0;
	if (take_spare(thread, translator))
		return true;
	translator->code.size = CACHE_SIZE;
	if (shared_map_aside(thread, &translator->code, CODE_ACCESS))
		translator->cache = cache_create(translator->code.memory, translator->code.address,
						 &thread->space->tracee->options.block_counts->paths);
	return translator->cache;
}

void spare_caches_give(struct address_space *space)
{
	struct count_engine *engine = space->tracee->engine_state;
	struct translator *translator = translator_of(space);
	struct spare_cache spare = { translator->code, TAKE(translator->cache), translator->pages, translator->program,
				     translator->bias };
	translator->code = (struct shared){ 0 };
	translator->pages = (struct code_pages){ 0 };
	if (!spare.cache || !cache_retire(spare.cache)) {
		release(&spare);
		return;
	}
	if (arrlen(engine->spare) == MOST_SPARE) {
		release(engine->spare);
		arrdel(engine->spare, 0);
	}
	arrput(engine->spare, spare);
}

void spare_caches_release(struct count_engine *engine)
{
	FOR_EACH(spare, engine->spare)
		release(spare);
	arrfree(engine->spare);
}
