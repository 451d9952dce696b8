#include "region/window_cache.h"

#include "region/code_map.h"

#include <string.h>

// A plan depends on the process only through is_taken. So it holds wherever that gives the same answers.
struct kept_plan {
	struct window_plan plan;
	uint64_t *sites; // array
	enum window_shapes shapes;
	bool moves_syscalls;
	struct span *vacant, *taken; // arrays
};

struct window_cache {
	struct code_map_cache *maps;
	struct {
		uint64_t key; // A hash of the sites.
		struct kept_plan *value;
	} * plans; // map
};

struct recording {
	const struct window_request *request;
	struct kept_plan *kept;
};

static bool is_taken(const struct window_request *request, struct span span)
{
	return request->is_taken && request->is_taken(request->context, span);
}

static bool record_answer(void *context, struct span span)
{
	const struct recording *recording = context;
	struct kept_plan *kept = recording->kept;
	if (is_taken(recording->request, span)) {
		arrput(kept->taken, span);
		return true;
	}
	struct span *last = kept->vacant ? &arrlast(kept->vacant) : NULL;
	if (last && span.start <= last->end && last->start <= span.end)
		*last = (struct span){ LESSER(last->start, span.start), GREATER(last->end, span.end) };
	else
		arrput(kept->vacant, span);
	return false;
}

static struct kept_plan *make_plan(struct code_map_cache *maps, const struct window_request *request)
{
	struct kept_plan *kept = NEW(struct kept_plan);
	struct window_request recorded = *request;
	recorded.is_taken = record_answer;
	recorded.context = &(struct recording){ request, kept };
	kept->shapes = request->shapes;
	kept->moves_syscalls = request->moves_syscalls;
	for (size_t i = 0; i < request->site_count; i++)
		arrput(kept->sites, request->sites[i]);
	window_plan_init(&kept->plan, maps, &recorded);
	return kept;
}

static void destroy_plan(struct kept_plan *kept)
{
	if (!kept)
		return;
	window_plan_release(&kept->plan);
	arrfree(kept->sites);
	arrfree(kept->vacant);
	arrfree(kept->taken);
	free(kept);
}

static bool holds_for(const struct kept_plan *kept, const struct window_request *request)
{
	if (kept->shapes != request->shapes || kept->moves_syscalls != request->moves_syscalls ||
	    arrlenu(kept->sites) != request->site_count ||
	    (kept->sites && memcmp(kept->sites, request->sites, request->site_count * sizeof *kept->sites) != 0))
		return false;
	FOR_EACH(span, kept->taken)
		if (!is_taken(request, *span))
			return false;
	FOR_EACH(span, kept->vacant)
		if (is_taken(request, *span))
			return false;
	return true;
}

struct window_cache *window_cache_create(struct binary *bin)
{
	struct window_cache *cache = NEW(struct window_cache);
	cache->maps = code_map_cache_create(bin);
	return cache;
}

void window_cache_destroy(struct window_cache *cache)
{
	if (!cache)
		return;
	for (ptrdiff_t i = 0; i < hmlen(cache->plans); i++)
		destroy_plan(cache->plans[i].value);
	hmfree(cache->plans);
	code_map_cache_destroy(cache->maps);
	free(cache);
}

const struct window_plan *window_cache_plan(struct window_cache *cache, const struct window_request *request)
{
	uint64_t key = 0;
	for (size_t i = 0; i < request->site_count; i++)
		key = key * 1000003 + request->sites[i];
	struct kept_plan *kept = hmget(cache->plans, key);
	if (!kept || !holds_for(kept, request)) {
		destroy_plan(kept);
		kept = make_plan(cache->maps, request);
		hmput(cache->plans, key, kept);
	}
	return &kept->plan;
}
