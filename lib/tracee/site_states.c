#include "tracee/site_states.h"

#include "region/call_sites.h"
#include "tracee/stacks.h"

struct call_site site_state_find_call_site(struct address_space *space, uint64_t address, unsigned frames)
{
	const struct loaded *loaded = space_module_at(space, address - 1);
	struct call_site site = { 0 };
	site.number = call_sites_number(space->tracee->options.call_sites, loaded ? loaded->module.binary : NULL,
					loaded ? address - loaded->module.bias : 0, frames, &site.rule);
	site.uses_fp = site.rule.reg == arch.dwarf_fp;
	site.rule.known &= site.uses_fp || site.rule.reg == arch.dwarf_sp;
	return site;
}

static const struct call_site *find_call_site(void *context, uint64_t address, unsigned frames)
{
	struct thread *thread = context;
	thread->call_site = site_state_find_call_site(thread->space, arch_code_address(address), frames);
	return &thread->call_site;
}

static struct innermost_frame find_innermost(void *context)
{
	struct thread *thread = context;
	const struct regs *regs = task_regs(thread->task);
	const struct breakpoint *breakpoint = breakpoint_at(thread->space, arch_pc(regs));
	struct innermost_frame frame = { .rule = breakpoint && breakpoint->site
							 ? breakpoint->site->frame
							 : stack_rule_at(thread->space, arch_pc(regs)),
					 .sp = arch_sp(regs),
					 .fp = arch_dwarf_register(regs, arch.dwarf_fp),
					 .stack_offset = stack_position(thread, regs).offset };
	frame.address = stack_frame(thread->task, regs, frame.rule);
	if (frame.rule.return_is_in_register)
		arch_return_address(regs, task_memory(thread->task), &frame.link);
	return frame;
}

static bool read_value(void *context, uint64_t address, size_t size, uint64_t *out)
{
	*out = 0;
	return task_read_as_program(((struct thread *)context)->task, address, out, size);
}

static void set(struct thread *thread, const struct site *site, struct recorded_state state, uint64_t address)
{
	thread->account->site = (struct site_state){
		.source = { state.regs, address, state.return_address, read_value, thread },
		.code = site ? (const struct value_op *const *)&site->value_code : NULL,
		.find_call_site = find_call_site,
		.find_innermost = find_innermost,
	};
}

void site_state_set(struct thread *thread, const struct site *site, uint64_t address,
		    const struct recorded_state *recorded)
{
	if (!thread->account->details_at)
		return;
	struct recorded_state state = recorded ? *recorded : (struct recorded_state){ task_regs(thread->task), 0 };
	if (!recorded && site && site->value_code)
		arch_return_address(state.regs, task_memory(thread->task), &state.return_address);
	set(thread, site, state, address);
}

void site_state_set_last(struct thread *thread)
{
	if (!thread->account->details_at)
		return;
	bool has_stack = !thread->has_lost_stack && !thread->task->gone && account_has_open(thread->account);
	const struct regs *regs = has_stack ? task_regs(thread->task) : NULL;
	set(thread, NULL, (struct recorded_state){ regs, 0 }, regs ? arch_pc(regs) : 0);
}
