#include "count/fragment.h"

#include <string.h>

enum { LOOK_AHEAD = 24, MOST_CHECKED_BYTES = 64 };

// Counting is quicker where it may change the flags. Code that can change, or lies elsewhere, is not relied on.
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

static size_t gather(struct code_reader reader, const struct code_origin *origin, struct span function, uint64_t start,
		     struct insn *insns)
{
	size_t count = 0, exits = 1;
	for (uint64_t at = start; count < MAX_FRAGMENT_INSNS && exits < MAX_FRAGMENT_EXITS; at += insns[count++].size) {
		struct insn *insn = &insns[count];
		if ((count && !span_holds(function, at)) ||
		    !reader.decode(reader.context, at, origin->span.end, insn) || !arch_is_translatable(insn))
			break;
		if (count &&
		    (insn->flow == FLOW_SYSCALL || arch_is_repeated(insn) || reader.probe(reader.context, at, NULL) ||
		     (origin->may_change && at - start >= MOST_CHECKED_BYTES)))
			break;
		exits += insn->flow == FLOW_BRANCH;
		if (ends_fragment(origin, insn))
			return count + 1;
	}
	return count;
}

// The names of generated code may come later than the code, so any of its jumps may lead to another function.
static void describe_exit(struct code_reader reader, const struct code_origin *origin, struct span function,
			  const struct insn *from, uint64_t target, size_t bit, struct fragment *out)
{
	if (!origin->binary || !span_holds(function, target))
		out->shape.leaves_function |= UINT64_C(1) << bit;
	if (exit_checks_limit(out->address, from->address, target) && flags_are_dead(reader, origin, target))
		out->shape.dead_flags |= UINT64_C(1) << bit;
}

bool fragment_form(struct code_reader reader, struct path_table *paths, uint64_t address, struct fragment *out,
		   struct insn insns[MAX_FRAGMENT_INSNS])
{
	struct code_origin origin;
	uint8_t bytes[MAX_FRAGMENT_INSNS * INSN_MAX_SIZE];
	if (!reader.origin(reader.context, address, &origin))
		return false;
	struct function_place place =
		functions_find(paths->functions, origin.binary, origin.jit, address - origin.bias);
	struct span function = { place.alike.start + origin.bias,
				 GREATER(place.alike.end, place.alike.end + origin.bias) };
	size_t count = gather(reader, &origin, function, address, insns);
	if (!count)
		return false;
	const struct insn *last = &insns[count - 1];
	*out = (struct fragment){ .address = address,
				  .shape.is_checked = origin.may_change && origin.is_readable,
				  .bias = origin.bias };
	reader.probe(reader.context, address, out);
	for (size_t i = 0; i < count; i++) {
		memcpy(bytes + (insns[i].address - address), insns[i].bytes, insns[i].size);
		if (insns[i].flow == FLOW_JUMP || insns[i].flow == FLOW_BRANCH || insns[i].flow == FLOW_CALL)
			describe_exit(reader, &origin, function, &insns[i], insns[i].target, i, out);
	}
	if (!insn_is_branch(last) || last->flow == FLOW_BRANCH)
		describe_exit(reader, &origin, function, last, last->address + last->size, count, out);
	out->piece = paths_find_piece(
		paths,
		&(struct code_piece){ .address = address - origin.bias,
				      .binary = origin.binary,
				      .jit = origin.jit,
				      .size = (uint16_t)(last->address + last->size - address),
				      .count = (uint16_t)count,
				      .function = place.function,
				      .is_entry = place.is_entry,
				      .is_uncounted = site_ends_frame(out->site) && insns->flow == FLOW_RETURN },
		bytes);
	return true;
}

bool fragment_is_current(struct code_reader reader, const struct fragment *fragment)
{
	uint8_t bytes[MAX_FRAGMENT_INSNS * INSN_MAX_SIZE];
	size_t size = fragment->piece->size;
	return reader.read(reader.context, fragment->address, size, bytes) == size &&
	       !memcmp(bytes, fragment->piece->bytes, size);
}
