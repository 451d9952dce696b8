#include "count/fragment.h"

#include <string.h>

enum { LOOK_AHEAD = 24, MOST_CHECKED_BYTES = 64 };

// Counting is quicker where it may change the flags, which is worth finding out for hot fragments. Code that can
// change, or lies elsewhere, is not relied on.
static bool flags_are_dead(struct code_reader reader, const struct code_origin *origin, uint64_t address)
{
	struct insn insn;
	for (int i = 0; i < LOOK_AHEAD && !origin->may_change && span_holds(origin->span, address); i++) {
		if (!reader.decode(reader.context, address, origin->span.end, &insn))
			return false;
		enum flags_use use = arch_flags_use(&insn);
		if (use != FLAGS_UNUSED)
			return use == FLAGS_REPLACED;
		address = insn.flow == FLOW_NEXT ? address + insn.size : insn.target;
	}
	return false;
}

static bool ends_fragment(const struct code_origin *origin, const struct insn *insn)
{
	if (insn->flow == FLOW_BRANCH)
		return origin->may_change || insn->target <= insn->address;
	return insn->flow != FLOW_NEXT || arch_is_repeated(insn) || (origin->is_writable && arch_may_store(insn));
}

// A fragment that is being formed.
struct forming {
	struct code_reader reader;
	struct function_table *functions;
	struct code_origin origin;
	struct span function;
	struct fragment_route route;
	struct insn *insns;
	struct code_piece piece;
};

static bool decode_next(const struct forming *f, uint64_t address, size_t index)
{
	struct insn *insn = &f->insns[index];
	return index < MAX_FRAGMENT_INSNS && f->reader.decode(f->reader.context, address, f->origin.span.end, insn) &&
	       arch_is_translatable(insn) &&
	       !(index && (insn->flow == FLOW_SYSCALL || arch_is_repeated(insn) ||
			   f->reader.probe(f->reader.context, address, NULL)));
}

// Each exit costs a record, so a fragment goes on through a jump that stays in its function and makes no loop.
static bool follows_jump(const struct forming *f, const struct insn *jump)
{
	for (const struct insn *each = f->insns; each <= jump; each++)
		if (each->address == jump->target)
			return false;
	return span_holds(f->function, jump->target);
}

// For a call or a tail call.
static void follow_into_stub(struct forming *f)
{
	enum { LONGEST_STUB = 2 };
	size_t count = f->piece.count;
	uint64_t stub = f->insns[count - 1].target;
	struct span stubs = functions_stubs(f->functions, f->origin.binary);
	if (!span_holds(stubs, stub - f->origin.bias) || span_holds(stubs, f->piece.address))
		return;
	for (size_t i = count; i < count + LONGEST_STUB && decode_next(f, insn_successor(&f->insns[i - 1], false), i);
	     i++) {
		if (f->insns[i].flow == FLOW_NEXT)
			continue;
		struct function_place place =
			functions_find(f->functions, f->origin.binary, NULL, stub - f->origin.bias);
		if (f->insns[i].flow == FLOW_INDIRECT_JUMP && functions_list(f->functions)[place.function].is_stub) {
			f->piece.stub = place.function;
			f->piece.stub_at = (uint8_t)count;
			f->piece.count = (uint16_t)(i + 1);
		}
		return;
	}
}

static bool goes_on(const struct forming *f, const struct insn *insn)
{
	if (f->piece.stub_at || f->piece.count == f->route.count)
		return false;
	if (f->route.count && (insn->flow == FLOW_BRANCH || insn->flow == FLOW_JUMP))
		return true;
	return !ends_fragment(&f->origin, insn) ||
	       (!f->origin.may_change && insn->flow == FLOW_JUMP && follows_jump(f, insn));
}

// Without a route, a last branch that leads backwards is likely to be taken.
static uint64_t find_followed(const struct forming *f)
{
	const struct insn *last = &f->insns[f->piece.count - 1];
	if (f->route.count)
		return f->route.followed % (UINT64_C(1) << f->piece.count);
	return (uint64_t)(last->flow == FLOW_BRANCH && last->target <= last->address && arch_can_record_branch(last))
	       << (f->piece.count - 1);
}

static void gather(struct forming *f, uint64_t start)
{
	bool follows = !f->origin.may_change;
	size_t exits = 1;
	for (uint64_t at = start; exits < MAX_FRAGMENT_EXITS && (at == start || span_holds(f->function, at)) &&
				  !(f->origin.may_change && at - start >= MOST_CHECKED_BYTES) &&
				  decode_next(f, at, f->piece.count);) {
		const struct insn *insn = &f->insns[f->piece.count++];
		exits += insn->flow == FLOW_BRANCH;
		if (follows && f->origin.binary && (insn->flow == FLOW_CALL || insn->flow == FLOW_JUMP))
			follow_into_stub(f);
		if (!goes_on(f, insn))
			return;
		at = insn_successor(insn, f->route.followed >> (insn - f->insns) & 1);
	}
}

// The names of generated code may come later than the code, so any of its jumps may lead to another function.
static void describe_exit(const struct forming *f, uint64_t target, size_t bit, struct fragment *out)
{
	if (!f->origin.binary || !span_holds(f->function, target))
		out->shape.leaves_function |= UINT64_C(1) << bit;
	if (f->route.count && exit_checks_limit(out->address, target) && flags_are_dead(f->reader, &f->origin, target))
		out->shape.dead_flags |= UINT64_C(1) << bit;
}

bool fragment_form(struct code_reader reader, struct path_table *paths, uint64_t address, struct fragment_route route,
		   struct fragment *out, struct insn insns[MAX_FRAGMENT_INSNS])
{
	struct forming f = { .reader = reader, .functions = paths->functions, .route = route, .insns = insns };
	uint8_t bytes[MAX_FRAGMENT_INSNS * INSN_MAX_SIZE];
	if (!reader.origin(reader.context, address, &f.origin))
		return false;
	uint64_t bias = f.origin.bias;
	struct function_place place = functions_find(f.functions, f.origin.binary, f.origin.jit, address - bias);
	f.function = (struct span){ place.alike.start + bias, GREATER(place.alike.end, place.alike.end + bias) };
	f.piece = (struct code_piece){ .address = address - bias,
				       .bias = bias,
				       .binary = f.origin.binary,
				       .jit = f.origin.jit,
				       .function = place.function,
				       .is_entry = place.is_entry };
	gather(&f, address);
	if (!f.piece.count)
		return false;
	const struct insn *last = &insns[f.piece.count - 1];
	f.piece.followed = find_followed(&f);
	*out = (struct fragment){ .address = address,
				  .shape.followed = f.piece.followed,
				  .shape.is_checked = f.origin.may_change && f.origin.is_readable,
				  .shape.simulated_line = paths->caches.line,
				  .bias = bias };
	out->mapping = f.origin.may_change ? (struct span){ 0 } : f.origin.span;
	reader.probe(reader.context, address, out);
	for (const struct insn *insn = insns; insn <= last; f.piece.size += insn++->size) {
		memcpy(bytes + f.piece.size, insn->bytes, insn->size);
		out->is_scattered |= insn->address != address + f.piece.size;
		if (insn->flow == FLOW_BRANCH || (insn == last && (insn->flow == FLOW_JUMP || insn->flow == FLOW_CALL)))
			describe_exit(&f,
				      insn == last ? insn->target
						   : insn_successor(insn, !(f.piece.followed >> (insn - insns) & 1)),
				      (size_t)(insn - insns), out);
	}
	if (!insn_is_branch(last) || last->flow == FLOW_BRANCH)
		describe_exit(&f, last->address + last->size, f.piece.count, out);
	f.piece.is_uncounted = site_ends_frame(out->site) && insns->flow == FLOW_RETURN;
	out->piece = paths_find_piece(paths, &f.piece, bytes);
	return true;
}

size_t fragment_spans(const struct insn *insns, size_t count, struct span spans[MAX_FRAGMENT_INSNS])
{
	size_t span_count = 0;
	for (const struct insn *insn = insns; insn < insns + count; insn++) {
		if (!span_count || spans[span_count - 1].end != insn->address)
			spans[span_count++].start = insn->address;
		spans[span_count - 1].end = insn->address + insn->size;
	}
	return span_count;
}

static size_t spans_of(const struct fragment *fragment, struct span spans[MAX_FRAGMENT_INSNS])
{
	struct insn insns[MAX_FRAGMENT_INSNS];
	spans[0] = (struct span){ fragment->address, fragment->address + fragment->piece->size };
	if (!fragment->is_scattered)
		return 1;
	piece_decode(fragment->piece, fragment->bias, fragment->piece->count, insns);
	return fragment_spans(insns, fragment->piece->count, spans);
}

bool fragment_overlaps(const struct fragment *fragment, struct span span)
{
	struct span spans[MAX_FRAGMENT_INSNS];
	for (size_t i = spans_of(fragment, spans); i--;)
		if (spans_overlap(spans[i], span))
			return true;
	return false;
}

bool fragment_probes_match(const struct fragment *a, const struct fragment *b)
{
	return a->site == b->site && a->action_count == b->action_count && a->swaps_context == b->swaps_context &&
	       a->shape.probe == b->shape.probe;
}

bool fragment_is_current(struct code_reader reader, const struct fragment *fragment)
{
	struct span spans[MAX_FRAGMENT_INSNS];
	uint8_t bytes[MAX_FRAGMENT_INSNS * INSN_MAX_SIZE];
	size_t size = 0;
	for (size_t i = 0, count = spans_of(fragment, spans); i < count; i++)
		size += reader.read(reader.context, spans[i].start, spans[i].end - spans[i].start, bytes + size);
	return size == fragment->piece->size && !memcmp(bytes, fragment->piece->bytes, size);
}
