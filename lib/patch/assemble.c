#include "patch/assemble.h"

#include "patch/directory.h"
#include "patch/image.h"
#include "tracee/arena.h"
#include "tracee/stacks.h"

bool breakpoint_needs_stub(const struct breakpoint *breakpoint)
{
	return breakpoint && breakpoint->planted &&
	       (breakpoint->site || breakpoint->pinned || breakpoint->hooks & ~(unsigned)STOPPING_HOOKS);
}

// It goes near the executable. Among the patches of a library, jumps that the program has copied would lead into it.
bool assemble_runtime(struct thread *thread)
{
	struct patch_space *own = patches_of(thread->space);
	if (own->runtime)
		return true;
	uint64_t near = thread->space->modules->module.span.start;
	uint64_t address =
		directory_choose(thread) ? arena_take_room(thread, near, runtime_size() + BLOCK_ALIGNMENT) : 0;
	address = (address + BLOCK_ALIGNMENT - 1) / BLOCK_ALIGNMENT * BLOCK_ALIGNMENT;
	if (!address || !task_write(thread->task, address, runtime_image, runtime_size()))
		return false;
	own->runtime = address;
	own->runtime_generation = ++thread->space->generation;
	return true;
}

static bool has_action(const struct site *site, enum action_kind kind)
{
	for (size_t i = 0; site && i < arrlenu(site->actions); i++)
		if (site->actions[i].kind == kind)
			return true;
	return false;
}

// A function that jumps to its own entry may have data below sp there. Go has no red zone, and little room on its
// stacks.
static bool is_red_zone_dead(const struct address_space *space, const struct breakpoint *breakpoint)
{
	const struct site *site = breakpoint->site;
	if (breakpoint->insn.flow == FLOW_RETURN || breakpoint->follows_call ||
	    (site && space_module_at(space, breakpoint->insn.address)->module.binary->is_go))
		return true;
	if (site && has_action(site, ACTION_ENTER))
		return !site->is_looped_to;
	return breakpoint->hooks & ~(unsigned)HOOK_SYSCALL;
}

static size_t value_code_offset(const struct breakpoint *breakpoint)
{
	size_t size = site_insn_offset(breakpoint->site ? arrlenu(breakpoint->site->actions) : 0);
	return size + (has_action(breakpoint->site, ACTION_REPEAT) ? sizeof(struct insn) : 0);
}

static size_t site_size(const struct breakpoint *breakpoint)
{
	return value_code_offset(breakpoint) +
	       (breakpoint->site ? arrlenu(breakpoint->site->value_code) * sizeof(struct value_op) : 0);
}

static enum runtime_entry plain_entry_for(const struct runtime_site *site)
{
	const struct action *action = site->actions;

	if (site->is_slow || site->action_count != 1 || !site->frame.known || site->uses_fp)
		return ENTRY_OTHER;
	if (action_is_plain_entry(action))
		return ENTRY_ENTER;
	return action->kind == ACTION_RETURN ? ENTRY_RETURN : ENTRY_OTHER;
}

static void describe_site(const struct address_space *space, const struct breakpoint *breakpoint,
			  const struct patch_step *step, struct runtime_site *out)
{
	const struct site *site = breakpoint->site;
	*out = (struct runtime_site){ .address = step->address,
				      .frame = site ? site->frame : stack_rule_at(space, step->address),
				      .hooks = (uint16_t)(breakpoint->hooks & ~(unsigned)STOPPING_HOOKS),
				      .action_count = site ? (uint16_t)arrlen(site->actions) : 0,
				      .work_slot = (uint16_t)(patches_of(space)->stubs_written++ % WORK_SLOTS),
				      .spill = step->stub.spill,
				      .is_site = site,
				      .is_entry = has_action(site, ACTION_ENTER),
				      .is_repeat = has_action(site, ACTION_REPEAT),
				      .ends_frame = site_ends_frame(site),
				      .follows_pad = site && site->follows_pad,
				      .before = { (int8_t)step->before.instructions, (int8_t)step->before.branches },
				      .after = { (int8_t)step->after.instructions, (int8_t)step->after.branches } };
	for (size_t i = 0; site && i < out->action_count; i++) {
		out->actions[i] = site->actions[i];
		out->awaits_return |= site->actions[i].awaits_return;
	}
	out->uses_fp = out->frame.reg == arch.dwarf_fp;
	out->is_slow = out->hooks || out->is_repeat ||
		       (site && out->frame.known &&
			(out->frame.indirect || (!out->uses_fp && out->frame.reg != arch.dwarf_sp)));
	if (out->is_repeat)
		memcpy((char *)out + site_insn_offset(out->action_count), &breakpoint->insn, sizeof breakpoint->insn);
	out->plain_entry = (uint8_t)plain_entry_for(out);
	out->entry = patches_of(space)->runtime +
		     (uint64_t)runtime_offsets().entries[entry_for(run_of(space->tracee), out->plain_entry)];
}

// The jumps into a window belong to its first stub, and the way out to its last. This is right for groups of one window
// with one way out, which is all that there are where the CPU's counters are read.
static void share_out_extra_work(struct address_space *space, const struct window_group *group, struct patch *patch)
{
	const struct insn *last = &group->insns[group->insn_count - 1].insn;
	int jumps = patch->steps->has_jump + (patch->steps->trampoline != 0);
	struct extra_work way_in = { jumps, jumps }, way_out = arch_extra_work(last, last->flow == FLOW_JUMP);
	for (size_t i = 0; i < patch->count; i++) {
		patch->steps[i].before = way_in;
		if (patch->steps[i].stub.size)
			way_in = (struct extra_work){ 0 };
	}
	for (size_t i = patch->count; i--;) {
		struct patch_step *step = &patch->steps[i];
		// A return is counted at its crossing, and is then as good as a jump that was added.
		step->after = step->stub.size && site_ends_frame(breakpoint_at(space, step->address)->site)
				      ? (struct extra_work){ 1, 1 }
				      : way_out;
		if (step->stub.size)
			way_out = (struct extra_work){ 0 };
	}
}

// With `base` 0, only to learn the size.
static bool move(const struct patch_run *run, const struct window_insn *from, uint64_t bias, uint64_t base,
		 const struct patch *patch, struct patch_step *step)
{
	struct insn insn = from->insn;
	insn.address += bias;
	insn.target += insn.target ? bias : 0;
	if (base && from->target_index != TARGET_IS_ORIGINAL)
		insn.target = base + patch->steps[from->target_index].offset;
	if (failed((run->groups ? arch_relocate_evenly : arch_relocate)(
		    &insn, base ? base + step->offset + step->stub.size : insn.address, &step->moved)))
		return false;
	// A thread that is about to jump to a copy stands for one at its original.
	for (size_t i = 0; base && from->target_index != TARGET_IS_ORIGINAL && i < step->moved.point_count; i++)
		if (step->moved.points[i].pc == insn.target)
			step->moved.points[i].pc = patch->steps[from->target_index].address;
	if (from->falls_to_next)
		arch_drop_way_on(&step->moved);
	return true;
}

// Returns the size of the code, or 0. Adds that of the sites to *data_size.
static size_t lay_out(struct address_space *space, const struct window_group *group, uint64_t bias, struct patch *patch,
		      size_t *data_size)
{
	uint8_t stub[STUB_MAX_SIZE];
	size_t size = 0;
	for (size_t i = 0; i < patch->count; i++) {
		struct patch_step *step = &patch->steps[i];
		*step = (struct patch_step){ .address = group->insns[i].insn.address + bias,
					     .offset = (uint32_t)size,
					     .size = group->insns[i].insn.size };
		const struct breakpoint *breakpoint = breakpoint_at(space, step->address);
		if (breakpoint_needs_stub(breakpoint)) {
			step->stub = arch_write_stub(
				(struct stub_request){ .red_zone_is_dead = is_red_zone_dead(space, breakpoint) }, stub);
			*data_size += site_size(breakpoint);
		}
		if (!move(run_of(space->tracee), &group->insns[i], bias, 0, patch, step))
			return 0;
		size += (size_t)step->stub.size + step->moved.size;
	}
	for (size_t i = 0; i < group->jump_count; i++) {
		struct patch_step *step = &patch->steps[group->jumps[i].index];
		step->has_jump = true;
		step->trampoline = group->jumps[i].trampoline ? group->jumps[i].trampoline + bias : 0;
	}
	share_out_extra_work(space, group, patch);
	return (size + 7) / 8 * 8;
}

static bool emit(struct address_space *space, const struct window_group *group, uint64_t bias, struct patch *patch,
		 size_t data_at, uint8_t *code)
{
	uint64_t base = patch->code.start;
	for (size_t i = 0; i < patch->count; i++) {
		struct patch_step *step = &patch->steps[i];
		const struct breakpoint *breakpoint = step->stub.size ? breakpoint_at(space, step->address) : NULL;
		if (breakpoint) {
			struct runtime_site *site = (struct runtime_site *)(code + data_at);
			describe_site(space, breakpoint, step, site);
			if (breakpoint->site && breakpoint->site->value_code) {
				size_t offset = value_code_offset(breakpoint);
				site->value_code = (const struct value_op *)(base + data_at + offset);
				memcpy((char *)site + offset, breakpoint->site->value_code,
				       site_size(breakpoint) - offset);
			}
			arch_write_stub((struct stub_request){ base + step->offset, base + data_at,
							       patches_of(space)->blocks,
							       is_red_zone_dead(space, breakpoint), site->entry },
					code + step->offset);
			data_at += site_size(breakpoint);
		}
		if (!move(run_of(space->tracee), &group->insns[i], bias, base, patch, step))
			return false;
		memcpy(code + step->offset + step->stub.size, step->moved.code, step->moved.size);
	}
	return true;
}

struct patch *assemble_patch(struct thread *thread, const struct window_group *group, uint64_t bias,
			     const char **reason)
{
	struct address_space *space = thread->space;
	SCOPED(free) struct patch *patch = allocate(1, sizeof *patch + group->insn_count * sizeof *patch->steps);
	size_t data_size = 0;
	patch->count = group->insn_count;
	patch->state = group->jump_count ? PATCH_SUSPENDED : PATCH_FOR_TRAP;
	size_t code_size = lay_out(space, group, bias, patch, &data_size), size = code_size + data_size;
	*reason = code_size ? "there is no room for a stub near it" : "an instruction there cannot be moved";
	uint64_t base =
		code_size && assemble_runtime(thread) ? arena_take_room(thread, patch->steps->address, size) : 0;
	SCOPED(free) uint8_t *code = allocate(size + STUB_MAX_SIZE, 1);
	patch->code = (struct span){ base, base + size };
	if (!base || !emit(space, group, bias, patch, code_size, code) || !task_write(thread->task, base, code, size))
		return NULL;
	patch->generation = ++space->generation;
	return TAKE(patch);
}
