#include "arch/jumps.h"

#include "arch/arch.h"

size_t arch_find_long_jumps(struct jump_scan scan, struct jump_edge *out)
{
	size_t count = 0;
	struct insn insn;
	for (uint32_t at = 0; at < scan.size && arch_decode(scan.code + at, scan.size - at, scan.offset + at, &insn);
	     at += insn.size) {
		bool is_direct = insn.flow == FLOW_JUMP || insn.flow == FLOW_BRANCH || insn.flow == FLOW_CALL;
		if (is_direct && insn.target - scan.first < scan.span)
			out[count++] = (struct jump_edge){ (uint32_t)insn.target, scan.offset + at };
	}
	return count;
}

// Every branch counts as long.
size_t arch_find_short_jumps(struct jump_scan scan, struct jump_edge *out)
{
	(void)scan;
	(void)out;
	return 0;
}
