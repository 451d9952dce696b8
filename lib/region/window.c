#include "region/window.h"

static const char *take_window(const struct window_plan *plan, struct window *out)
{
	const struct window_group *group = plan->groups;
	if (plan->refusals)
		return plan->refusals->reason;
	if (arrlen(plan->groups) != 1 || group->insn_count > MAX_WINDOW_INSNS)
		return "another probe is too near";
	const struct window_jump *jump = group->jumps;
	*out = (struct window){ .span = { jump->address,
					  jump->address + (jump->trampoline ? SHORT_JUMP_SIZE : JUMP_SIZE) },
				.trampoline = jump->trampoline,
				.count = group->insn_count };
	for (size_t i = 0; i < group->insn_count; i++) {
		out->insns[i] = group->insns[i].insn;
		out->span.end = GREATER(out->span.end, out->insns[i].address + out->insns[i].size);
	}
	return NULL;
}

const char *window_find(struct code_map_cache *maps, const struct window_request *request, struct window *out)
{
	struct window_plan plan;
	window_plan_init(&plan, maps, request);
	const char *reason = take_window(&plan, out);
	window_plan_release(&plan);
	return reason;
}
