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
	return insn->flow != FLOW_NEXT || (origin->is_writable && arch_may_store(insn));
}

static size_t gather(struct code_reader reader, const struct code_origin *origin, uint64_t start, struct insn *insns)
{
	size_t count = 0, exits = 1;
	for (uint64_t at = start; count < MAX_FRAGMENT_INSNS && exits < MAX_FRAGMENT_EXITS; at += insns[count++].size) {
		struct insn *insn = &insns[count];
		if (!reader.decode(reader.context, at, origin->span.end, insn) || !arch_is_translatable(insn))
			break;
		if (count && (insn->flow == FLOW_SYSCALL || reader.probe(reader.context, at, NULL, NULL) ||
			      (origin->may_change && at - start >= MOST_CHECKED_BYTES)))
			break;
		exits += insn->flow == FLOW_BRANCH || arch_is_repeated(insn);
		if (ends_fragment(origin, insn))
			return count + 1;
	}
	return count;
}

bool fragment_form(struct code_reader reader, uint64_t address, struct fragment *out,
		   struct insn insns[MAX_FRAGMENT_INSNS])
{
	struct code_origin origin;
	size_t count = reader.origin(reader.context, address, &origin) ? gather(reader, &origin, address, insns) : 0;
	if (!count)
		return false;
	uint64_t end = insns[count - 1].address + insns[count - 1].size;
	*out = (struct fragment){ .address = address,
				  .shape.is_checked = origin.may_change && origin.is_readable,
				  .binary = origin.binary,
				  .jit = origin.jit,
				  .bias = origin.bias,
				  .bytes = allocate(end - address, 1),
				  .size = (uint16_t)(end - address),
				  .count = (uint16_t)count };
	reader.probe(reader.context, address, &out->shape, &out->site);
	out->shape.is_uncounted = site_ends_frame(out->site) && insns->flow == FLOW_RETURN;
	for (size_t i = 0; i < count; i++) {
		memcpy(out->bytes + (insns[i].address - address), insns[i].bytes, insns[i].size);
		if (insns[i].target && flags_are_dead(reader, &origin, insns[i].target))
			out->shape.dead_flags |= UINT64_C(1) << i;
	}
	if ((!insn_is_branch(&insns[count - 1]) || insns[count - 1].flow == FLOW_BRANCH) &&
	    flags_are_dead(reader, &origin, end))
		out->shape.dead_flags |= UINT64_C(1) << count;
	return true;
}

void fragment_decode(const struct fragment *fragment, size_t count, struct insn *insns)
{
	for (size_t i = 0, at = 0; i < count; at += insns[i++].size)
		arch_decode(fragment->bytes + at, fragment->size - at, fragment->address + at, &insns[i]);
}

bool fragment_is_current(struct code_reader reader, const struct fragment *fragment)
{
	struct insn insn;
	for (size_t at = 0; at < fragment->size; at += insn.size)
		if (!reader.decode(reader.context, fragment->address + at, fragment->address + fragment->size, &insn) ||
		    memcmp(insn.bytes, fragment->bytes + at, insn.size) != 0)
			return false;
	return true;
}
