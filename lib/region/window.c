#include "region/window.h"

#include "binary/jumps.h"
#include "binary/symbols.h"

static bool has_landing(const struct code_map *map, uint64_t address)
{
	size_t count = COUNT_UP_TO(map->landings, address);
	return (count && map->landings[count - 1] == address) || binary_may_jump_to(map->bin, address) ||
	       binary_symbol_at(map->bin, address);
}

// A jump changes no frame, so its target has the frame that it has itself.
static bool suits_unknown_jump(const struct code_map *map, uint64_t address)
{
	struct frame_rule here = map->unknown ? binary_frame_rule(map->bin, address) : (struct frame_rule){ 0 };
	FOR_EACH(rule, map->unknown)
		if (!here.known || !rule->known || (rule->reg == here.reg && rule->offset == here.offset))
			return true;
	return false;
}

static bool is_clear(const struct code_map *map, struct span span)
{
	for (uint64_t at = span.start; at < span.end; at++)
		if (has_landing(map, at))
			return false;
	return true;
}

// The padding at `address` that control cannot come to, by a jump into it or into what precedes it.
static uint64_t dead_bytes_at(const struct code_map *map, uint64_t address)
{
	FOR_EACH(gap, map->gaps)
		if (gap->start == address && is_clear(map, *gap))
			return gap->end - gap->start;
	return 0;
}

// From the instruction `first` through at least `site`, and at least `size` bytes long.
static const char *try_window(const struct code_map *map, size_t first, size_t site, size_t size, struct window *out)
{
	const struct insn *insns = map->body.insns;
	*out = (struct window){ .span = { insns[first].address, insns[first].address } };
	for (size_t i = first; i <= site || out->span.end - out->span.start < size; i++) {
		if (i > first && !arch_can_fall_through(&insns[i - 1])) {
			bool fits =
				i > site && out->span.end + dead_bytes_at(map, out->span.end) >= out->span.start + size;
			out->span.end = out->span.start + size;
			return fits ? NULL : "a jump does not fit between a call or return and what follows";
		}
		if (i >= arrlenu(insns) || insns[i].address != out->span.end || out->count == MAX_WINDOW_INSNS)
			return "a jump does not fit before the end of the function";
		if (i > first && insns[i - 1].flow == FLOW_BRANCH && map->has_one_way_out)
			return "a branch is too near for the CPU's counts to be exact";
		if (arch_is_landing_pad(&insns[i]))
			return "indirect branches need the instruction there";
		// A thread can sleep in a system call, or restart it.
		if (insns[i].flow == FLOW_SYSCALL || insns[i].flow == FLOW_HALT)
			return "a system call or a trap is too near";
		out->span.end += insns[i].size;
		if (!is_clear(map, (struct span){ insns[i].address + (i == first), out->span.end }))
			return "a branch lands too near";
		if (i > first && suits_unknown_jump(map, insns[i].address))
			return "an indirect jump could land too near";
		out->insns[out->count++] = insns[i];
	}
	return NULL;
}

// The end of a gap is used, as its start may be wanted by the return before it.
static bool find_trampoline(const struct code_map *map, struct obstacles obstacles, struct window *window)
{
	uint8_t unused[SHORT_JUMP_SIZE];
	FOR_EACH(gap, map->gaps) {
		for (uint64_t end = gap->end; end >= gap->start + JUMP_SIZE; end -= JUMP_SIZE) {
			struct span trampoline = { end - JUMP_SIZE, end };
			if (!arch_write_jump(window->span.start, trampoline.start, SHORT_JUMP_SIZE, unused) ||
			    spans_overlap(trampoline, window->span) ||
			    obstacles.is_taken(obstacles.context, trampoline) || !is_clear(map, *gap))
				continue;
			window->trampoline = trampoline.start;
			return true;
		}
	}
	return false;
}

const char *window_find(const struct code_map *map, uint64_t address, struct obstacles obstacles, struct window *out)
{
	static const size_t sizes[] = { JUMP_SIZE, SHORT_JUMP_SIZE };
	ptrdiff_t site = body_index(&map->body, address);
	const char *first_reason = NULL;
	if (site < 0 || !map->body.decoded_whole)
		return "its function is unknown, or cannot be decoded";
	for (size_t i = 0; i < COUNT_OF(sizes); i++) {
		for (size_t back = 0; back < JUMP_SIZE && back <= (size_t)site; back++) {
			const char *reason = try_window(map, (size_t)site - back, (size_t)site, sizes[i], out);
			if (!reason && obstacles.is_taken(obstacles.context, out->span))
				reason = "another probe is too near";
			if (!reason && (sizes[i] == JUMP_SIZE || find_trampoline(map, obstacles, out)))
				return NULL;
			first_reason = first_reason ? first_reason : reason;
		}
	}
	return first_reason;
}

bool window_join(const struct code_map *map, uint64_t start, uint64_t address, struct window *out)
{
	ptrdiff_t first = body_index(&map->body, start), site = body_index(&map->body, address);
	return first >= 0 && site > first && map->body.decoded_whole &&
	       !try_window(map, (size_t)first, (size_t)site, JUMP_SIZE, out);
}

static bool overlaps_any(void *taken, struct span span)
{
	struct span *spans = *(struct span **)taken;
	for (size_t i = arrlenu(spans); i-- && spans[i].end + 4 * SHORT_JUMP_REACH > span.start;)
		if (spans_overlap(spans[i], span))
			return true;
	return false;
}

const char **window_survey(struct binary *bin, const struct site *const *sites)
{
	const char **reasons = NULL;
	SCOPED(array_free) struct span *taken = NULL;
	struct code_map map = { 0 };
	FOR_EACH(site, sites) {
		uint64_t address = (*site)->address;
		struct window window;
		bool is_covered = overlaps_any(&taken, (struct span){ address, address + 1 });
		if (!spans_hold(map.body.pieces, address)) {
			code_map_release(&map);
			code_map_open(bin, address, &map);
		}
		const char *reason =
			is_covered ? NULL
				   : window_find(&map, address, (struct obstacles){ overlaps_any, &taken }, &window);
		arrput(reasons, reason);
		if (!is_covered && !reason && window.trampoline)
			arrput(taken, ((struct span){ window.trampoline, window.trampoline + JUMP_SIZE }));
		if (!is_covered && !reason)
			arrput(taken, window.span);
	}
	code_map_release(&map);
	return reasons;
}
