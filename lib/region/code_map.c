#include "region/code_map.h"

#include "arch/stub.h"
#include "binary/jumps.h"
#include "binary/symbols.h"

enum { FUNCTION_ALIGNMENT = 16, MOST_CACHED_INSNS = 1 << 16 };

enum verdict {
	ENTRY_CHECKED = 1,
	ENTERED_DIRECTLY = 2,
	ENTERED_INDIRECTLY = 4,
};

struct code_map_cache {
	struct binary *bin;
	struct {
		uint64_t key; // The start of a function, or of its cold part.
		struct code_map *value;
	} * maps; // map
	size_t insn_count;
};

static bool read_entry(struct binary *bin, uint64_t address, size_t size, void *out)
{
	size_t available = 0;
	const uint8_t *bytes = binary_bytes(bin, address, &available);
	return bytes && available >= size && memcpy(out, bytes, size);
}

// False if no table of this function can hold `target`. One outside it may be in a cold part that has no symbol.
static bool add_table_entry(struct code_map *map, uint64_t target)
{
	size_t available;
	if (!spans_hold(map->body.pieces, target))
		return binary_code(map->bin, target - 1, &available);
	if (body_index(&map->body, target) < 0)
		return false;
	arrput(map->fixed_targets, target);
	return true;
}

// Its length is not known, so it is read for as long as its entries lead to code. Returns whether any lead here.
static bool add_table(struct code_map *map, uint64_t table)
{
	size_t count = arrlenu(map->fixed_targets);
	int32_t distance;
	uint64_t target;
	for (uint64_t at = table; read_entry(map->bin, at, sizeof distance, &distance); at += sizeof distance)
		if (!add_table_entry(map, table + (uint64_t)(int64_t)distance))
			break;
	for (uint64_t at = table; read_entry(map->bin, at, sizeof target, &target); at += sizeof target)
		if (!add_table_entry(map, target))
			break;
	return arrlenu(map->fixed_targets) > count;
}

// Some linkers leave zeros where the loader is to put the entries of a table.
static bool may_be_blank_table(struct binary *bin, uint64_t address)
{
	uint64_t first;
	return !bin->image.start && read_entry(bin, address, sizeof first, &first) && !first &&
	       !binary_is_linker_slot(bin, address);
}

static bool is_direct(const struct insn *insn)
{
	return insn->flow == FLOW_JUMP || insn->flow == FLOW_BRANCH || insn->flow == FLOW_CALL;
}

static bool ends_flow(const struct insn *insn)
{
	return insn->flow == FLOW_JUMP || insn->flow == FLOW_INDIRECT_JUMP || insn->flow == FLOW_RETURN ||
	       insn->flow == FLOW_HALT;
}

static bool decode_at(struct binary *bin, uint64_t address, struct insn *out)
{
	size_t available = 0;
	const uint8_t *code = binary_code(bin, address, &available);
	return code && arch_decode(code, available, address, out);
}

// A retpoline makes an indirect jump out of a call into its own middle and a return.
static bool is_retpoline(const struct code_map *map, const struct insn *insn)
{
	enum { LONGEST = 24 };
	struct insn call = *insn;
	// One that is part of the function is seen at its call.
	if (insn->flow != FLOW_CALL && !(is_direct(insn) && !spans_hold(map->body.pieces, insn->target) &&
					 decode_at(map->bin, insn->target, &call)))
		return false;
	return call.flow == FLOW_CALL && call.target > call.address && call.target - call.address <= LONGEST &&
	       !binary_symbol_at(map->bin, call.target);
}

static enum jump_kind jump_kind_of(const struct code_map *map, const struct insn *insn)
{
	if (insn->flow != FLOW_INDIRECT_JUMP)
		return is_retpoline(map, insn) ? JUMP_UNKNOWN : JUMP_AWAY;
	enum jump_kind kind = arch_jump_kind(map->body.insns, (size_t)(insn - map->body.insns) + 1);
	return kind == JUMP_AWAY && !binary_is_linker_slot(map->bin, arch_operand_address(insn)) ? JUMP_UNKNOWN : kind;
}

// In a file that is linked at a fixed address, any 32-bit field may be an address.
static uint64_t named_address(const struct code_map *map, const struct insn *insn)
{
	uint32_t field;
	uint64_t operand = is_direct(insn) ? 0 : arch_operand_address(insn);
	if (operand || is_direct(insn) || !map->bin->image.start || insn->size <= sizeof field)
		return operand;
	memcpy(&field, insn->bytes + insn->size - sizeof field, sizeof field);
	return span_holds(map->bin->image, field) ? field : 0;
}

static bool is_same_frame(struct frame_rule a, struct frame_rule b)
{
	return a.reg == b.reg && a.offset == b.offset;
}

// Whether some code has no direct jump that leads to it, from this function or from elsewhere.
static bool has_unexplained_code(struct code_map *map)
{
	FOR_EACH(index, map->body.indirect_targets) {
		uint64_t address = map->body.insns[*index].address;
		if (!binary_may_jump_into(map->bin, (struct span){ address, address + 1 }, map->body.pieces))
			return true;
	}
	return false;
}

static void add_indirect_targets(struct code_map *map)
{
	const struct body *body = &map->body;
	SCOPED(array_free) struct frame_rule *table_jumps = NULL;
	SCOPED(array_free) struct frame_rule *other_jumps = NULL;
	SCOPED(array_free) uint64_t *named = NULL;
	size_t tables = 0;
	bool takes_label = false;
	FOR_EACH(insn, body->insns) {
		enum jump_kind kind = insn->flow == FLOW_NEXT ? JUMP_AWAY : jump_kind_of(map, insn);
		uint64_t address = named_address(map, insn);
		bool is_own = address && spans_hold(body->pieces, address);
		if (is_own)
			arrput(map->fixed_targets, address);
		if (address)
			arrput(named, address);
		takes_label |= is_own && address != body->entry;
		if (kind != JUMP_AWAY)
			arrput(*(kind == JUMP_TABLE ? &table_jumps : &other_jumps),
			       binary_frame_rule(map->bin, insn->address));
	}
	bool may_have_labels = takes_label;
	FOR_EACH(address, named) {
		tables += (table_jumps || other_jumps) && add_table(map, *address);
		may_have_labels |= other_jumps && may_be_blank_table(map->bin, *address);
	}
	// A computed goto can look like a switch, with distances that count from a label.
	FOR_EACH(rule, table_jumps)
		if (takes_label || tables < arrlenu(table_jumps))
			arrput(map->unknown, *rule);
	// With no sign of a label that it could lead to, an indirect jump that leaves no frame behind is a tail call.
	may_have_labels = other_jumps && (may_have_labels || tables || has_unexplained_code(map));
	FOR_EACH(rule, other_jumps)
		if (may_have_labels || !rule->known || !is_same_frame(*rule, frame_rule_at_entry()))
			arrput(map->unknown, *rule);
	// Without its symbol, a cold part passes for a function; its owner's tables may lead anywhere in it.
	struct frame_rule first = binary_frame_rule(map->bin, body->entry);
	if (first.known && !is_same_frame(first, frame_rule_at_entry()))
		arrput(map->unknown, first);
	SORT(map->fixed_targets, compare_leading_u64);
	map->knows_indirect_targets = true;
}

static void add_direct_targets(struct code_map *map)
{
	const struct body *body = &map->body;
	FOR_EACH(piece, body->pieces)
		arrput(map->fixed_targets, piece->start);
	FOR_EACH(pad, body->pads)
		arrput(map->fixed_targets, pad->address);
	FOR_EACH(index, body->indirect_targets)
		arrput(map->fixed_targets, body->insns[*index].address);
	FOR_EACH(insn, body->insns) {
		if (!is_direct(insn))
			continue;
		if (insn->flow == FLOW_JUMP || arch_can_fall_through(insn))
			arrput(map->branches, ((struct branch_edge){ insn->target, (size_t)(insn - body->insns) }));
		else if (spans_hold(body->pieces, insn->target) || insn->flow == FLOW_BRANCH)
			arrput(map->fixed_targets, insn->target);
	}
	SORT(map->branches, compare_leading_u64);
	SORT(map->fixed_targets, compare_leading_u64);
}

static void code_map_destroy(struct code_map *map)
{
	body_release(&map->body);
	arrfree(map->branches);
	arrfree(map->fixed_targets);
	arrfree(map->unknown);
	free(map->verdicts);
	free(map);
}

struct code_map_cache *code_map_cache_create(struct binary *bin)
{
	struct code_map_cache *cache = NEW(struct code_map_cache);
	cache->bin = bin;
	return cache;
}

void code_map_cache_destroy(struct code_map_cache *cache)
{
	if (!cache)
		return;
	for (ptrdiff_t i = 0; i < hmlen(cache->maps); i++)
		code_map_destroy(cache->maps[i].value);
	hmfree(cache->maps);
	free(cache);
}

struct code_map *code_map_at(struct code_map_cache *cache, uint64_t address)
{
	struct span function;
	if (!binary_function_around(cache->bin, address, &function))
		return NULL;
	struct code_map *map = hmget(cache->maps, function.start);
	if (!map) {
		map = NEW(struct code_map);
		map->bin = cache->bin;
		body_open(cache->bin, address, &map->body);
		map->verdicts = allocate(arrlenu(map->body.insns) + 1, 1);
		add_direct_targets(map);
		hmput(cache->maps, function.start, map);
		cache->insn_count += arrlenu(map->body.insns);
	}
	return map->body.decoded_whole && spans_hold(map->body.pieces, address) ? map : NULL;
}

// What is kept does not count, so that one huge function does not crowd out its callers and callees.
void code_map_cache_trim(struct code_map_cache *cache, uint64_t address)
{
	if (cache->insn_count <= MOST_CACHED_INSNS)
		return;
	__typeof__(cache->maps) all = TAKE(cache->maps);
	for (ptrdiff_t i = 0; i < hmlen(all); i++) {
		if (spans_hold(all[i].value->body.pieces, address))
			hmputs(cache->maps, all[i]);
		else
			code_map_destroy(all[i].value);
	}
	hmfree(all);
	cache->insn_count = 0;
}

bool code_map_is_ordinary(const struct code_map *map)
{
	struct frame_rule first = binary_frame_rule(map->bin, map->body.entry);
	return !map->body.indirect_targets && first.known && is_same_frame(first, frame_rule_at_entry());
}

static bool has_own_target(const struct code_map *map, struct span span)
{
	size_t branches = COUNT_UP_TO(map->branches, span.end - 1),
	       fixed = COUNT_UP_TO(map->fixed_targets, span.end - 1);
	return (branches && map->branches[branches - 1].target >= span.start) ||
	       (fixed && map->fixed_targets[fixed - 1] >= span.start);
}

static bool has_symbol(struct binary *bin, struct span span)
{
	const struct symbol *symbols = binary_symbols(bin);
	size_t count = COUNT_UP_TO(symbols, span.end - 1);
	return count && symbols[count - 1].span.start >= span.start;
}

// A function may itself begin with no-ops, so padding ends where one could start.
struct span code_map_padding_after(struct code_map *map, size_t index)
{
	const struct insn *last = &map->body.insns[index];
	struct span none = { last->address + last->size, last->address + last->size }, padding = none, other;
	struct insn insn;
	while (ends_flow(last) && padding.end % FUNCTION_ALIGNMENT && decode_at(map->bin, padding.end, &insn) &&
	       insn.padding && !(binary_function_around(map->bin, padding.end, &other) && other.start == padding.end))
		padding.end += insn.size;
	if (padding.end == padding.start)
		return none;
	if (!map->knows_indirect_targets)
		add_indirect_targets(map);
	bool is_live = has_own_target(map, padding) || has_symbol(map->bin, padding) ||
		       binary_may_jump_into(map->bin, padding, map->body.pieces);
	return is_live ? none : padding;
}

bool code_map_is_fallen_into(struct code_map *map, size_t index)
{
	const struct insn *insns = map->body.insns;
	if (!index || insns[index - 1].address + insns[index - 1].size != insns[index].address)
		return false;
	size_t last = index - 1;
	while (last && insns[last].padding && insns[index].address - insns[last].address < FUNCTION_ALIGNMENT)
		last--;
	return !ends_flow(&insns[last]) || code_map_padding_after(map, last).end < insns[index].address;
}

size_t code_map_branches_to(const struct code_map *map, size_t index, const struct branch_edge **out)
{
	uint64_t address = map->body.insns[index].address;
	size_t end = COUNT_UP_TO(map->branches, address), start = end;
	while (start && map->branches[start - 1].target == address)
		start--;
	*out = start < end ? &map->branches[start] : NULL;
	return end - start;
}

bool code_map_is_split(const struct code_map *map, size_t index)
{
	const struct insn *insn = &map->body.insns[index];
	struct span middle = { insn->address + 1, insn->address + insn->size };
	return insn->size > 1 && (has_own_target(map, middle) || has_symbol(map->bin, middle));
}

// A jump changes no frame, so its target has the frame that it has itself.
static bool suits_unknown_jump(const struct code_map *map, uint64_t address)
{
	struct frame_rule here = map->unknown ? binary_frame_rule(map->bin, address) : (struct frame_rule){ 0 };
	FOR_EACH(rule, map->unknown)
		if (!here.known || !rule->known || is_same_frame(*rule, here))
			return true;
	return false;
}

static uint8_t check_entry(struct code_map *map, uint64_t address)
{
	struct span byte = { address, address + 1 };
	if (!map->knows_indirect_targets)
		add_indirect_targets(map);
	size_t fixed = COUNT_UP_TO(map->fixed_targets, address);
	if ((fixed && map->fixed_targets[fixed - 1] == address) || has_symbol(map->bin, byte))
		return ENTERED_DIRECTLY;
	if (suits_unknown_jump(map, address))
		return ENTERED_INDIRECTLY;
	return binary_may_jump_into(map->bin, byte, map->body.pieces) ? ENTERED_DIRECTLY : 0;
}

const char *code_map_other_entry(struct code_map *map, size_t index)
{
	if (!map->verdicts[index])
		map->verdicts[index] = ENTRY_CHECKED | check_entry(map, map->body.insns[index].address);
	if (map->verdicts[index] & ENTERED_INDIRECTLY)
		return "an indirect jump could land too near";
	return map->verdicts[index] & ENTERED_DIRECTLY ? "a branch that cannot be redirected lands too near" : NULL;
}
