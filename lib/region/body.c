#include "region/body.h"

#include "binary/cold_parts.h"

#include <string.h>

enum { USUAL_INSN_SIZE = 4 };

static void add_piece(struct binary *bin, struct body *body, struct span piece)
{
	size_t available;
	const uint8_t *code = binary_code(bin, piece.start, &available);
	size_t size = LESSER(available, piece.end - piece.start), at = 0;
	arrput(body->pieces, piece);
	if (size)
		arrsetcap(body->insns, arrlenu(body->insns) + size / USUAL_INSN_SIZE + 1);
	for (; at < size; at += arrlast(body->insns).size) {
		if (!arch_decode(code + at, size - at, piece.start + at, arraddnptr(body->insns, 1))) {
			(void)arrpop(body->insns);
			break;
		}
	}
	body->decoded_whole &= at == piece.end - piece.start;
}

static bool is_jump(const struct insn *insn)
{
	return insn->flow == FLOW_JUMP || insn->flow == FLOW_BRANCH;
}

// A jump table may be the only way into a cold part. Its name must do then, unless two files have one of that name.
static void add_cold_part_by_name(struct binary *bin, struct body *body)
{
	const struct symbol *function = binary_symbol_at(bin, body->entry);
	struct symbol *const *parts = function ? binary_cold_parts_of(bin, function) : NULL;
	if (parts && arrlen(parts) == 1)
		add_piece(bin, body, parts[0]->span);
}

static void add_cold_parts(struct binary *bin, struct body *body)
{
	bool has_table = false;
	for (size_t i = 0; i < arrlenu(body->insns); i++) {
		const struct insn *insn = &body->insns[i];
		has_table |= insn->flow == FLOW_INDIRECT_JUMP;
		if (!is_jump(insn) || spans_hold(body->pieces, insn->target))
			continue;
		const struct symbol *symbol = binary_symbol_around(bin, insn->target);
		if (symbol && name_piece(&symbol->name) == PIECE_COLD && !spans_hold(body->pieces, symbol->span.start))
			add_piece(bin, body, symbol->span);
	}
	if (has_table && arrlen(body->pieces) == 1)
		add_cold_part_by_name(bin, body);
}

static bool falls_through(const struct insn *insn)
{
	return insn->flow != FLOW_JUMP && insn->flow != FLOW_INDIRECT_JUMP && insn->flow != FLOW_RETURN &&
	       insn->flow != FLOW_HALT;
}

static bool is_call(const struct insn *insn)
{
	return insn->flow == FLOW_CALL || insn->flow == FLOW_INDIRECT_CALL;
}

static bool has_next(const struct body *body, size_t index)
{
	const struct insn *insn = &body->insns[index];
	return index + 1 < arrlenu(body->insns) && insn[1].address == insn->address + insn->size;
}

// Where an exception in a call lands, or -1.
static ptrdiff_t pad_of(const struct body *body, const struct insn *insn)
{
	size_t pads = body->pads && is_call(insn) ? COUNT_UP_TO(body->pads, insn->address) : 0;
	return pads && span_holds(body->pads[pads - 1].calls, insn->address)
		       ? body_index(body, body->pads[pads - 1].address)
		       : -1;
}

enum { MOST_DIRECT_SUCCESSORS = 2 };

// Returns how many there are.
static inline size_t direct_successors(const struct body *body, size_t index, size_t out[MOST_DIRECT_SUCCESSORS])
{
	const struct insn *insn = &body->insns[index];
	size_t count = 0;
	if (falls_through(insn) && has_next(body, index))
		out[count++] = index + 1;
	ptrdiff_t other = is_jump(insn) ? body->targets[index] : pad_of(body, insn);
	if (other >= 0)
		out[count++] = (size_t)other;
	return count;
}

void body_successors(const struct body *body, size_t index, size_t **out)
{
	const struct insn *insn = &body->insns[index];
	size_t direct[MOST_DIRECT_SUCCESSORS], count = direct_successors(body, index, direct);
	CLEAR(*out);
	for (size_t i = 0; i < count; i++)
		arrput(*out, direct[i]);
	if (insn->flow == FLOW_INDIRECT_JUMP)
		FOR_EACH(target, body->indirect_targets)
			arrput(*out, *target);
}

// Most targets lie in the first piece, for which a table is much quicker than searching.
static void find_targets(struct body *body)
{
	const struct insn *insns = body->insns;
	size_t count = arrlenu(insns);
	struct span first = { body->entry, LESSER(body->pieces->end, body->entry + count * INSN_MAX_SIZE) };
	first.end = GREATER(first.start, first.end);
	SCOPED(free) int32_t *numbers = allocate(first.end - first.start + 1, sizeof *numbers); // Indexes plus 1.
	for (size_t i = 0; i < count; i++)
		if (span_holds(first, insns[i].address))
			numbers[insns[i].address - first.start] = (int32_t)i + 1;
	body->targets = allocate(count + 1, sizeof *body->targets);
	for (size_t i = 0; i < count; i++)
		if (is_jump(&insns[i]))
			body->targets[i] = span_holds(first, insns[i].target)
						   ? numbers[insns[i].target - first.start] - 1
						   : (int32_t)body_index(body, insns[i].target);
}

static void find_indirect_targets(struct body *body)
{
	size_t count = arrlenu(body->insns);
	SCOPED(free) bool *led_to = body_flags(body);
	size_t next[MOST_DIRECT_SUCCESSORS];
	for (size_t i = 0; i < count; i++) {
		const struct insn *insn = &body->insns[i];
		led_to[i] |= insn->address == body->entry;
		if (insn->padding && !led_to[i])
			led_to[i] = true; // It leads nowhere, and is no target.
		else if (insn->flow == FLOW_NEXT)
			led_to[i + 1] |= has_next(body, i);
		else
			for (size_t found = direct_successors(body, i, next); found--;)
				led_to[next[found]] = true;
	}
	for (const bool *at = led_to; (at = memchr(at, false, count - (size_t)(at - led_to))); at++)
		arrput(body->indirect_targets, (size_t)(at - led_to));
}

static void open_span(struct binary *bin, struct span span, struct body *out)
{
	*out = (struct body){ .entry = span.start, .decoded_whole = span.end > span.start };
	add_piece(bin, out, span);
	add_cold_parts(bin, out);
	if (arrlen(out->pieces) > 1)
		SORT(out->insns, compare_leading_u64);
	FOR_EACH(piece, out->pieces)
		binary_landing_pads(bin, piece->start, &out->pads);
	SORT(out->pads, compare_leading_u64);
	find_targets(out);
	find_indirect_targets(out);
}

static bool open_owner_of(struct binary *bin, const struct symbol *cold, struct body *out)
{
	struct symbol *const *owners = binary_owners_of(bin, cold);
	FOR_EACH(owner, owners) {
		open_span(bin, (*owner)->span, out);
		if (spans_hold(out->pieces, cold->span.start))
			return true;
		body_release(out);
	}
	return false;
}

bool body_open(struct binary *bin, uint64_t address, struct body *out)
{
	struct span span;
	const struct symbol *symbol = binary_symbol_around(bin, address);
	*out = (struct body){ 0 };
	if (symbol && name_piece(&symbol->name) == PIECE_COLD && open_owner_of(bin, symbol, out))
		return true;
	if (!binary_function_around(bin, address, &span))
		return false;
	open_span(bin, span, out);
	return true;
}

void body_open_at(struct binary *bin, uint64_t entry, struct body *out)
{
	struct span span = { entry, entry };
	binary_function_around(bin, entry, &span);
	open_span(bin, (struct span){ entry, span.end }, out);
}

void body_release(struct body *body)
{
	arrfree(body->pieces);
	arrfree(body->insns);
	free(TAKE(body->targets));
	arrfree(body->pads);
	arrfree(body->indirect_targets);
}

ptrdiff_t body_index(const struct body *body, uint64_t address)
{
	size_t count = COUNT_UP_TO(body->insns, address);
	return count && body->insns[count - 1].address == address ? (ptrdiff_t)count - 1 : -1;
}

bool body_escapes(const struct body *body, size_t index)
{
	const struct insn *insn = &body->insns[index];
	if (insn->flow == FLOW_NEXT)
		return !has_next(body, index);
	if (insn->flow == FLOW_INDIRECT_JUMP || (is_jump(insn) && body->targets[index] < 0))
		return true;
	// A call into its own middle, as in a retpoline, means that not every return ends the function.
	if (insn->flow == FLOW_CALL && insn->target != body->entry && spans_hold(body->pieces, insn->target))
		return true;
	return falls_through(insn) && !is_call(insn) && !has_next(body, index);
}

bool *body_flags(const struct body *body)
{
	return allocate(arrlenu(body->insns) + 1, sizeof(bool));
}

size_t body_next_flag(const struct body *body, const bool *flags, size_t start)
{
	size_t count = arrlenu(body->insns);
	const bool *found = start < count && flags[start] ? flags + start : memchr(flags + start, true, count - start);
	return found ? (size_t)(found - flags) : count;
}

void body_reach(const struct body *body, size_t start, const bool *barred, bool *reached)
{
	SCOPED(array_free) size_t *pending = NULL;
	SCOPED(array_free) size_t *next = NULL;
	bool seen_indirect = false;
	reached[start] = true;
	arrput(pending, start);
	while (arrlen(pending)) {
		size_t index = arrpop(pending);
		for (; body->insns[index].flow == FLOW_NEXT && has_next(body, index) && !reached[index + 1] &&
		       !(barred && barred[index + 1]);
		     index++)
			reached[index + 1] = true;
		// All indirect jumps lead to the same places, and an interpreter has thousands of both.
		bool is_indirect = body->insns[index].flow == FLOW_INDIRECT_JUMP;
		if (is_indirect && seen_indirect)
			continue;
		seen_indirect |= is_indirect;
		body_successors(body, index, &next);
		FOR_EACH(successor, next) {
			if (!reached[*successor] && !(barred && barred[*successor])) {
				reached[*successor] = true;
				arrput(pending, *successor);
			}
		}
	}
}

bool *body_loop(const struct body *body, size_t start, const bool *barred)
{
	bool *loop = body_flags(body);
	SCOPED(free) bool *ahead = body_flags(body);
	SCOPED(array_free) size_t *next = NULL;
	body_reach(body, start, barred, ahead);
	SCOPED(array_free) size_t *candidates = NULL;
	FOR_EACH_FLAG(i, body, ahead)
		arrput(candidates, i);
	for (bool changed = candidates; changed;) {
		changed = false;
		for (size_t left = arrlenu(candidates); left--;) {
			size_t i = candidates[left];
			if (loop[i])
				continue;
			body_successors(body, i, &next);
			FOR_EACH(successor, next)
				loop[i] |= loop[*successor] || *successor == start;
			changed |= loop[i];
		}
	}
	return loop;
}
