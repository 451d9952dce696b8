#include "count/routes.h"

// Translating a fragment takes as long as replaying a thousand records. Each further route must pay for more.
enum { HOT_RUNS = 2048, HOTTER_BITS = 5, MOST_ROUTINGS = 3 };

struct likeliest {
	const struct code_path *path; // NULL if the fragment has no count.
	uint64_t runs;		      // Of all its paths.
	size_t branches;
	bool is_plain;
};

static struct likeliest likeliest_of(const struct path_table *paths, const struct code_piece *piece)
{
	struct likeliest found = { 0 };
	for (uint32_t i = piece->first_path + 1, most = 0; i < piece->first_path + piece->path_count; i++) {
		found.runs += paths->digests[i].count;
		if (paths->digests[i].count <= most)
			continue;
		most = paths->digests[i].count;
		found.path = &paths->paths[i];
		found.branches = paths->digests[i].work >> 32;
		found.is_plain = paths->facts[i].kind == RECORD_PLAIN;
	}
	return found;
}

// Returns where the path leads, or 0 if no fragment can go on that way.
static uint64_t extend(struct fragment_route *route, const struct code_path *path, uint64_t bias)
{
	struct insn insns[MAX_FRAGMENT_INSNS], *last = &insns[path->path.length - 1];
	piece_decode(path->piece, bias, path->path.length, insns);
	bool can_go_on = !path->path.taken || arch_can_record_branch(last);
	route->followed |= (path_taken(path) & ~((uint64_t)!can_go_on << (last - insns))) << route->count;
	route->count += path->path.length;
	return can_go_on ? insn_successor(last, path->path.taken) : 0;
}

// It is made of whole paths, so that it ends where a fragment begins. A loop is repeated as often as fits.
static struct fragment_route find_route(const struct code_cache *cache, const struct path_table *paths,
					const struct fragment *first)
{
	struct fragment_route route = { 0 }, closed = { 0 };
	size_t branches = 0;
	for (const struct fragment *each = first; each && (!route.count || each->shape.probe == PROBE_NONE);) {
		struct likeliest next = likeliest_of(paths, each->piece);
		if (!next.path || route.count + next.path->path.length > MAX_FRAGMENT_INSNS ||
		    (branches += next.branches) >= MAX_FRAGMENT_EXITS)
			break;
		uint64_t target = extend(&route, next.path, each->bias);
		each = next.is_plain && target ? cache_find(cache, target) : NULL;
		closed = each == first ? route : closed;
	}
	return closed.count ? closed : route;
}

struct rerouting {
	uint64_t address;
	struct fragment_route route;
};

// A new fragment has no counts, so all the routes are found first.
void routes_improve(struct code_cache *cache, struct code_reader reader, const struct path_table *paths)
{
	SCOPED(array_free) struct rerouting *reroutings = NULL;
	FOR_EACH(fragment, cache_fragments(cache)) {
		const struct code_piece *piece = fragment->piece;
		if (fragment->routings == MOST_ROUTINGS ||
		    likeliest_of(paths, piece).runs < (uint64_t)HOT_RUNS << HOTTER_BITS * fragment->routings ||
		    cache_find(cache, fragment->address) != fragment)
			continue;
		struct fragment_route route = find_route(cache, paths, fragment);
		if (route.count && (!fragment->routings || route.count > piece->count ||
				    route.followed != piece->followed % (UINT64_C(1) << route.count)))
			arrput(reroutings, ((struct rerouting){ fragment->address, route }));
	}
	FOR_EACH(each, reroutings)
		cache_reroute(cache, reader, each->address, each->route);
	if (reroutings)
		cache_shorten_links(cache);
}
