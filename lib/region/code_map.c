#include "region/code_map.h"

#include "binary/jumps.h"
#include "binary/symbols.h"

enum { FUNCTION_ALIGNMENT = 16 };

static bool read_entry(struct binary *bin, uint64_t address, size_t size, void *out)
{
	size_t available = 0;
	const uint8_t *bytes = binary_bytes(bin, address, &available);
	return bytes && available >= size && memcpy(out, bytes, size);
}

// Its length is not known, so it is read for as long as its entries lead into the function. Returns how many did.
static size_t add_table(struct code_map *map, uint64_t table)
{
	size_t count = arrlenu(map->landings);
	int32_t distance;
	uint64_t target;
	struct span whole = map->bin->image; // A case may lie in a cold part that has no symbol.
	size_t available;
	for (uint64_t at = table; read_entry(map->bin, at, sizeof distance, &distance); at += sizeof distance) {
		target = table + (uint64_t)(int64_t)distance;
		if (!span_holds(whole, target) || !binary_code(map->bin, target - 1, &available))
			break;
		if (spans_hold(map->body.pieces, target))
			arrput(map->landings, target);
	}
	for (uint64_t at = table;
	     read_entry(map->bin, at, sizeof target, &target) && binary_code(map->bin, target - 1, &available);
	     at += sizeof target)
		if (spans_hold(map->body.pieces, target))
			arrput(map->landings, target);
	return arrlenu(map->landings) - count;
}

static bool is_direct(const struct insn *insn)
{
	return insn->flow == FLOW_JUMP || insn->flow == FLOW_BRANCH || insn->flow == FLOW_CALL;
}

static bool decode_at(struct binary *bin, uint64_t address, struct insn *out)
{
	size_t available = 0;
	const uint8_t *code = binary_code(bin, address, &available);
	return code && arch_decode(code, available, address, out);
}

// A retpoline makes an indirect jump out of a call into its own middle and a return.
static bool is_retpoline(struct binary *bin, const struct insn *insn)
{
	enum { LONGEST = 24 };
	struct insn call = *insn;
	if (insn->flow != FLOW_CALL && !(is_direct(insn) && decode_at(bin, insn->target, &call)))
		return false;
	return call.flow == FLOW_CALL && call.target > call.address && call.target - call.address <= LONGEST &&
	       !binary_symbol_at(bin, call.target);
}

static enum jump_kind jump_kind_of(const struct code_map *map, const struct insn *insn)
{
	if (insn->flow != FLOW_INDIRECT_JUMP)
		return is_retpoline(map->bin, insn) ? JUMP_UNKNOWN : JUMP_AWAY;
	enum jump_kind kind = arch_jump_kind(map->body.insns, (size_t)(insn - map->body.insns) + 1);
	return kind == JUMP_AWAY && !binary_is_linker_slot(map->bin, arch_operand_address(insn)) ? JUMP_UNKNOWN : kind;
}

static void add_own_landings(struct code_map *map)
{
	const struct body *body = &map->body;
	SCOPED(array_free) struct frame_rule *table_jumps = NULL;
	size_t tables = 0;
	bool takes_label = false;
	FOR_EACH(piece, body->pieces)
		arrput(map->landings, piece->start);
	FOR_EACH(pad, body->pads)
		arrput(map->landings, pad->address);
	FOR_EACH(insn, body->insns) {
		uint64_t named = is_direct(insn) ? insn->target : arch_operand_address(insn);
		enum jump_kind kind = jump_kind_of(map, insn);
		if (named)
			arrput(map->landings, named);
		takes_label |= !is_direct(insn) && named != body->entry && spans_hold(body->pieces, named);
		if (kind != JUMP_AWAY)
			arrput(*(kind == JUMP_TABLE ? &table_jumps : &map->unknown),
			       binary_frame_rule(map->bin, insn->address));
	}
	FOR_EACH(insn, body->insns)
		if (table_jumps && arch_operand_address(insn))
			tables += add_table(map, arch_operand_address(insn)) > 0;
	// A computed goto can look like a switch, with distances that count from a label.
	FOR_EACH(rule, table_jumps)
		if (takes_label || tables < arrlenu(table_jumps))
			arrput(map->unknown, *rule);
	// Without its symbol, a cold part passes for a function; its owner's tables may lead anywhere in it.
	struct frame_rule first = binary_frame_rule(map->bin, body->entry), entry = frame_rule_at_entry();
	if (first.known && (first.reg != entry.reg || first.offset != entry.offset))
		arrput(map->unknown, first);
}

static bool ends_flow(const struct insn *insn)
{
	return insn->flow == FLOW_JUMP || insn->flow == FLOW_INDIRECT_JUMP || insn->flow == FLOW_RETURN ||
	       insn->flow == FLOW_HALT;
}

// A function may itself begin with no-ops, so a gap ends where one could start.
static void add_gap_after(struct code_map *map, const struct insn *last)
{
	struct span gap = { last->address + last->size, last->address + last->size }, other;
	struct insn insn;
	while (ends_flow(last) && gap.end % FUNCTION_ALIGNMENT && decode_at(map->bin, gap.end, &insn) && insn.padding &&
	       !(binary_function_around(map->bin, gap.end, &other) && other.start == gap.end))
		gap.end += insn.size;
	if (gap.end > gap.start)
		arrput(map->gaps, gap);
}

// Short jumps from the neighbours. Where no function is known, every byte is taken for the start of an instruction.
static void add_surroundings(struct code_map *map, struct span around)
{
	struct span function;
	struct insn insn;
	for (uint64_t at = around.start; at < around.end;) {
		bool known = binary_function_around(map->bin, at, &function) && function.end > at;
		if (!known) {
			bool decoded = decode_at(map->bin, at, &insn);
			if (decoded && is_direct(&insn))
				arrput(map->landings, insn.target);
			at += decoded && insn.padding ? insn.size : 1;
			continue;
		}
		arrput(map->landings, function.start);
		uint64_t next = function.start;
		for (; next < function.end && !spans_hold(map->body.pieces, next) && decode_at(map->bin, next, &insn);
		     next += insn.size) {
			if (is_direct(&insn))
				arrput(map->landings, insn.target);
			if (next + insn.size == function.end && span_holds(map->near, function.end))
				add_gap_after(map, &insn);
		}
		at = function.end;
	}
}

void code_map_open(struct binary *bin, uint64_t address, struct code_map *out)
{
	*out = (struct code_map){ .bin = bin };
	if (!body_open(bin, address, &out->body))
		return;
	add_own_landings(out);
	FOR_EACH(insn, out->body.insns)
		add_gap_after(out, insn);
	// A gap next to a neighbour is of use only if all that could jump into it has been seen as well.
	FOR_EACH(piece, out->body.pieces) {
		uint64_t reach = SHORT_JUMP_REACH + FUNCTION_ALIGNMENT;
		out->near = (struct span){ piece->start - LESSER(piece->start, reach), piece->end + reach };
		add_surroundings(out, (struct span){ out->near.start - LESSER(out->near.start, reach), piece->start });
		add_surroundings(out, (struct span){ piece->end, out->near.end + reach });
	}
	SORT(out->landings, compare_leading_u64);
}

void code_map_release(struct code_map *map)
{
	body_release(&map->body);
	arrfree(map->landings);
	arrfree(map->unknown);
	arrfree(map->gaps);
}
