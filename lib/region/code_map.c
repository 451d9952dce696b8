#include "region/code_map.h"

#include "arch/stub.h"
#include "binary/jumps.h"
#include "binary/symbols.h"

enum { FUNCTION_ALIGNMENT = 16, LONGEST_PADDING = 4 * FUNCTION_ALIGNMENT };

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
static bool add_table_entry(const struct code_map *map, uint64_t target, uint64_t **labels)
{
	size_t available;
	if (!spans_hold(map->body.pieces, target))
		return binary_code(map->bin, target - 1, &available);
	if (body_index(&map->body, target) < 0)
		return false;
	arrput(*labels, target);
	return true;
}

// Its length is not known, so it is read for as long as its entries lead to code. Returns whether any lead here.
static bool add_table(const struct code_map *map, uint64_t table, uint64_t **labels)
{
	size_t count = arrlenu(*labels);
	int32_t distance;
	uint64_t target;
	for (uint64_t at = table; read_entry(map->bin, at, sizeof distance, &distance); at += sizeof distance)
		if (!add_table_entry(map, table + (uint64_t)(int64_t)distance, labels))
			break;
	for (uint64_t at = table; read_entry(map->bin, at, sizeof target, &target); at += sizeof target)
		if (!add_table_entry(map, target, labels))
			break;
	return arrlenu(*labels) > count;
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

static bool has_fixed_target(const struct code_map *map, struct span span)
{
	size_t count = COUNT_UP_TO(map->fixed_targets, span.end - 1);
	return count && map->fixed_targets[count - 1] >= span.start;
}

// Whether some code has nothing known that leads to it: no direct jump from anywhere, and none of the sorted `labels`.
static bool has_unexplained_code(struct code_map *map, const uint64_t *labels)
{
	FOR_EACH(index, map->body.indirect_targets) {
		uint64_t address = map->body.insns[*index].address;
		size_t count = labels ? COUNT_UP_TO(labels, address) : 0;
		if (!(count && labels[count - 1] == address) &&
		    !binary_may_jump_into(map->bin, (struct span){ address, address + 1 }, map->body.pieces))
			return true;
	}
	return false;
}

// What a function's instructions tell about its indirect jumps.
struct evidence {
	struct frame_rule *table_jumps, *other_jumps; // arrays
	uint64_t *named;			      // array: the addresses in operands
	bool takes_label;
};

static struct evidence gather_evidence(struct code_map *map)
{
	const struct body *body = &map->body;
	struct evidence found = { 0 };
	FOR_EACH(insn, body->insns) {
		enum jump_kind kind = insn->flow == FLOW_NEXT ? JUMP_AWAY : jump_kind_of(map, insn);
		uint64_t address = named_address(map, insn);
		if (address)
			arrput(found.named, address);
		if (address && address != body->entry && spans_hold(body->pieces, address)) {
			arrput(map->fixed_targets, address);
			found.takes_label = true;
		}
		if (kind != JUMP_AWAY)
			arrput(*(kind == JUMP_TABLE ? &found.table_jumps : &found.other_jumps),
			       binary_frame_rule(map->bin, insn->address));
	}
	return found;
}

static void judge_indirect_jumps(struct code_map *map, struct evidence *found)
{
	SCOPED(array_free) uint64_t *labels = NULL;
	size_t tables = 0;
	bool has_table = false, may_have_blank_table = false;
	SORT(found->named, compare_leading_u64);
	FOR_EACH(address, found->named) {
		// An interpreter names one table in hundreds of places.
		if (address == found->named || *address != address[-1])
			has_table = add_table(map, *address, &labels);
		tables += has_table;
		may_have_blank_table |= found->other_jumps && may_be_blank_table(map->bin, *address);
	}
	SORT(labels, compare_leading_u64);
	FOR_EACH(label, labels)
		arrput(map->fixed_targets, *label);
	// A computed goto can look like a switch, with distances that count from a label.
	FOR_EACH(rule, found->table_jumps)
		if (found->takes_label || tables < arrlenu(found->table_jumps))
			arrput(map->unknown, *rule);
	// With no sign of other labels, a jump leads to those of the tables; or, if it leaves no frame, it is a tail
	// call.
	bool may_have_others =
		found->other_jumps && (found->takes_label || may_have_blank_table || has_unexplained_code(map, labels));
	FOR_EACH(rule, found->other_jumps)
		if (may_have_others || !rule->known || !(tables || is_same_frame(*rule, frame_rule_at_entry())))
			arrput(map->unknown, *rule);
}

static void add_indirect_targets(struct code_map *map)
{
	struct evidence found = gather_evidence(map);
	if (found.table_jumps || found.other_jumps)
		judge_indirect_jumps(map, &found);
	// Without its symbol, a cold part passes for a function; its owner's tables may lead anywhere in it.
	const struct symbol *symbol = binary_symbol_at(map->bin, map->body.entry);
	struct frame_rule first = symbol && name_piece(&symbol->name) != PIECE_COLD
					  ? frame_rule_at_entry()
					  : binary_frame_rule(map->bin, map->body.entry);
	if (first.known && !is_same_frame(first, frame_rule_at_entry()))
		arrput(map->unknown, first);
	SORT(map->fixed_targets, compare_leading_u64);
	map->knows_indirect_targets = true;
	arrfree(found.table_jumps);
	arrfree(found.other_jumps);
	arrfree(found.named);
}

static bool is_own_or_padding(const struct body *body, uint64_t address)
{
	FOR_EACH(piece, body->pieces)
		if (address >= piece->start && address < piece->end + LONGEST_PADDING)
			return true;
	return false;
}

static bool can_be_redirected(const struct body *body, size_t index)
{
	const struct insn *insn = &body->insns[index];
	return (insn->flow == FLOW_JUMP || (insn->flow == FLOW_BRANCH && arch_can_fall_through(insn))) &&
	       body->targets[index] >= 0;
}

// Sorts the branches by their targets, by counting.
static void list_sources(struct code_map *map, const uint32_t *branches)
{
	size_t count = arrlenu(map->body.insns);
	uint32_t *first = map->first_source = allocate(count + 2, sizeof *first);
	map->sources = allocate(arrlenu(branches) + 1, sizeof *map->sources);
	FOR_EACH(branch, branches)
		first[map->body.targets[*branch] + 2]++;
	for (size_t i = 2; i < count + 2; i++)
		first[i] += first[i - 1];
	FOR_EACH(branch, branches)
		map->sources[first[map->body.targets[*branch] + 1]++] = *branch;
}

// Go makes up a return address for each goroutine: that of the second instruction of runtime.goexit.
static bool is_goroutine_exit(const struct code_map *map)
{
	const struct symbol *symbol = map->bin->is_go ? binary_symbol_at(map->bin, map->body.entry) : NULL;
	return symbol &&
	       (!strcmp(symbol->name.raw, "runtime.goexit") || !strcmp(symbol->name.raw, "runtime.goexit.abi0"));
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
	if (arrlen(body->insns) > 1 && is_goroutine_exit(map))
		arrput(map->fixed_targets, body->insns[1].address);
	SCOPED(array_free) uint32_t *branches = NULL;
	for (uint32_t i = 0; i < arrlenu(body->insns); i++) {
		const struct insn *insn = &body->insns[i];
		if (can_be_redirected(body, i))
			arrput(branches, i);
		else if (is_direct(insn) && is_own_or_padding(body, insn->target))
			arrput(map->fixed_targets, insn->target);
	}
	list_sources(map, branches);
	SORT(map->fixed_targets, compare_leading_u64);
}

static void code_map_destroy(struct code_map *map)
{
	body_release(&map->body);
	free(map->first_source);
	free(map->sources);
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
void code_map_cache_trim(struct code_map_cache *cache, uint64_t address, size_t most_insns)
{
	if (cache->insn_count <= most_insns)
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

static bool has_symbol(struct binary *bin, struct span span)
{
	const struct symbol *symbols = binary_symbols(bin);
	size_t count = COUNT_UP_TO(symbols, span.end - 1);
	return count && symbols[count - 1].span.start >= span.start;
}

static bool starts_function(struct binary *bin, uint64_t address)
{
	struct span function;
	return binary_function_around(bin, address, &function) && function.start == address;
}

// A function may itself begin with no-ops, so padding ends where one could start.
struct span code_map_padding_after(struct code_map *map, size_t index)
{
	const struct insn *insns = map->body.insns, *last = &insns[index];
	struct span none = { last->address + last->size, last->address + last->size }, padding = none, other;
	struct insn insn;
	while (ends_flow(last) && padding.end % FUNCTION_ALIGNMENT && decode_at(map->bin, padding.end, &insn) &&
	       insn.padding && !starts_function(map->bin, padding.end))
		padding.end += insn.size;
	if (padding.end == padding.start || padding.end - padding.start > LONGEST_PADDING)
		return none;
	if (!map->knows_indirect_targets)
		add_indirect_targets(map);
	for (size_t i = index + 1; i < arrlenu(insns) && insns[i].address < padding.end; i++)
		if (map->first_source[i] != map->first_source[i + 1])
			return none;
	if (has_fixed_target(map, padding) || has_symbol(map->bin, padding))
		return none;
	// What lies between two functions belongs to neither, which spares reading the whole file.
	if (!binary_function_around(map->bin, padding.start, &other) && starts_function(map->bin, padding.end))
		return padding;
	return binary_may_jump_into(map->bin, padding, map->body.pieces) ? none : padding;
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

size_t code_map_branches_to(const struct code_map *map, size_t index, const uint32_t **out)
{
	*out = &map->sources[map->first_source[index]];
	return map->first_source[index + 1] - map->first_source[index];
}

bool code_map_is_split(const struct code_map *map, size_t index)
{
	const struct insn *insn = &map->body.insns[index];
	struct span middle = { insn->address + 1, insn->address + insn->size };
	return insn->size > 1 && (has_fixed_target(map, middle) || has_symbol(map->bin, middle));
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
	if (has_fixed_target(map, byte) || has_symbol(map->bin, byte))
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
