#include "patch/jumps.h"

#include "patch/assemble.h"
#include "patch/patches.h"
#include "tracee/arena.h"
#include "tracee/breakpoints.h"

#define FOR_EACH_STEP(step, patch)                                                                                     \
	for (const struct patch_step *step = (patch)->steps; step < (patch)->steps + (patch)->count; step++)

static bool others_may_run(const struct thread *thread)
{
	return arrlen(thread->space->threads) > 1 && !thread->space->is_halted;
}

static bool is_returned_to(const struct address_space *space, const struct patch *patch)
{
	struct patch_space *own = patches_of(space);
	FOR_EACH(resumption, space->resumptions)
		if (resumption->crossed ? patch_step_at(patch, resumption->address) != NULL
					: patch_hides(patch, resumption->address))
			return true;
	FOR_EACH_STEP(step, patch) {
		const struct breakpoint *breakpoint = breakpoint_at((struct address_space *)space, step->address);
		if (breakpoint && breakpoint->expected)
			return true;
		if (!step->has_jump && (own->has_unseen_stacks ||
					(own->stacked_addresses && hmgeti(own->stacked_addresses, step->address) >= 0)))
			return true;
	}
	return false;
}

// A trap at the start of each jump keeps threads out while the rest changes. Its record stays for those that hit it.
static bool guard(struct thread *thread, const struct patch *patch)
{
	FOR_EACH_STEP(step, patch)
		if (step->has_jump && !breakpoint_plant_trap(thread, step->address))
			return false;
	return true;
}

// A thread that sleeps in a page fault, and so is not halted, must still stop before it goes on. One that sleeps in a
// system call is not among the instructions of any patch. Returns an array of where they all are, by thread.
static uint64_t *halt_others(struct thread *thread)
{
	uint64_t *places = NULL;
	task_flush_writes(thread->task);
	FOR_EACH(each, thread->space->threads) {
		struct task *task = (*each)->task;
		uint64_t pc = 0;
		if (*each != thread && !task_halt_if_running(task, &pc))
			task_halt(task);
		const struct breakpoint *passing = breakpoint_at(thread->space, arena_owner(thread->space, pc));
		bool is_ours = passing ? passing->insn.flow != FLOW_SYSCALL : arenas_hold(thread->space, pc);
		const struct patch *over = patch_over(thread->space, pc);
		if (!task->is_interrupted && (is_ours || patch_hides(over, pc) || patch_step_by_trampoline(over, pc)))
			task_interrupt(task);
		arrput(places, pc);
	}
	return places;
}

// A thread there could not be told from one that has come by the short jump.
static bool is_trampoline_occupied(const struct patch *patch, const uint64_t *places)
{
	FOR_EACH(pc, places)
		if (*pc && patch_step_by_trampoline(patch, *pc))
			return true;
	return false;
}

// The first bytes of its jumps, or all the rest.
static void write_jumps(struct thread *thread, const struct patch *patch, bool first)
{
	uint8_t jump[JUMP_SIZE];
	FOR_EACH_STEP(step, patch) {
		uint64_t copy = patch->code.start + step->offset;
		size_t size = step_jump(step).end - step->address;
		if (!size)
			continue;
		if (step->trampoline && !first && arch_write_jump(step->trampoline, copy, JUMP_SIZE, jump))
			task_write(thread->task, step->trampoline, jump, JUMP_SIZE);
		arch_write_jump(step->address, step->trampoline ? step->trampoline : copy, size, jump);
		if (first)
			task_write(thread->task, step->address, jump, arch.trap_size);
		else
			task_write(thread->task, step->address + arch.trap_size, jump + arch.trap_size,
				   size - arch.trap_size);
	}
}

static void go_live(struct thread *thread, struct patch *patch)
{
	write_jumps(thread, patch, true);
	FOR_EACH_STEP(step, patch) {
		struct breakpoint *breakpoint = breakpoint_at(thread->space, step->address);
		if (breakpoint && !step->stub.size)
			breakpoint->planted = false;
	}
	patch->state = PATCH_LIVE;
	patch->generation = ++thread->space->generation;
}

static uint64_t *places_of_halted(struct address_space *space)
{
	uint64_t *places = NULL;
	FOR_EACH(each, space->threads)
		arrput(places, arch_pc(task_regs((*each)->task)));
	return places;
}

void jumps_write(struct thread *thread, struct patch **patches)
{
	SCOPED(array_free) struct patch **ready = NULL;
	task_hold_writes(thread->task);
	FOR_EACH(patch, patches)
		if (!is_returned_to(thread->space, *patch) && guard(thread, *patch))
			arrput(ready, *patch);
	SCOPED(array_free)
	uint64_t *places = !ready		    ? NULL
			   : others_may_run(thread) ? halt_others(thread)
						    : places_of_halted(thread->space);
	for (size_t i = arrlenu(ready); i--;)
		if (is_trampoline_occupied(ready[i], places))
			arrdelswap(ready, i);
	FOR_EACH(patch, ready)
		write_jumps(thread, *patch, false);
	if (others_may_run(thread))
		task_flush_writes(thread->task);
	FOR_EACH(patch, ready)
		go_live(thread, *patch);
	task_release_writes(thread->task);
}

// The bytes as they are without the patch: the file's, with the traps that are planted.
static void restore(struct thread *thread, struct span span)
{
	const struct loaded *loaded = space_module_at(thread->space, span.start);
	uint8_t bytes[JUMP_SIZE];
	size_t available, size = span.end - span.start;
	const uint8_t *original =
		loaded && size ? binary_code(loaded->module.binary, span.start - loaded->module.bias, &available)
			       : NULL;
	if (!original)
		return;
	memcpy(bytes, original, size);
	for (size_t i = 0; i + arch.trap_size <= size; i++) {
		const struct breakpoint *breakpoint = breakpoint_at(thread->space, span.start + i);
		if (breakpoint && breakpoint->planted)
			memcpy(bytes + i, arch.trap, arch.trap_size);
	}
	task_write(thread->task, span.start, bytes, size);
}

static void rewind_from_trampolines(struct thread *thread, const uint64_t *places)
{
	for (size_t i = 0; i < arrlenu(places); i++) {
		const struct patch *patch = patch_over(thread->space, places[i]);
		const struct patch_step *step =
			patch && patch->state == PATCH_LIVE ? patch_step_by_trampoline(patch, places[i]) : NULL;
		struct patch_thread *state = state_of(thread->space->threads[i]);
		state->rewind_from = step ? step->trampoline : state->rewind_from;
		state->rewind_to = step ? step->address : state->rewind_to;
	}
}

void jumps_remove(struct thread *thread, struct patch **patches)
{
	SCOPED(array_free) struct patch **live = NULL;
	FOR_EACH(patch, patches)
		if ((*patch)->state == PATCH_LIVE)
			arrput(live, *patch);
	if (!live)
		return;
	task_hold_writes(thread->task);
	FOR_EACH(patch, live)
		FOR_EACH_STEP(step, *patch)
			if (step->has_jump)
				task_write(thread->task, step->address, arch.trap, arch.trap_size);
	SCOPED(array_free) uint64_t *places = others_may_run(thread) ? halt_others(thread) : NULL;
	rewind_from_trampolines(thread, places);
	FOR_EACH(patch, live) {
		FOR_EACH_STEP(step, *patch) {
			restore(thread, step_trampoline(step));
			if (step->has_jump)
				restore(thread, (struct span){ step->address + arch.trap_size, step_jump(step).end });
		}
	}
	task_flush_writes(thread->task);
	FOR_EACH(patch, live) {
		FOR_EACH_STEP(step, *patch)
			restore(thread, (struct span){ step->address, step->address + arch.trap_size });
		(*patch)->state = PATCH_SUSPENDED;
		(*patch)->generation = ++thread->space->generation;
	}
	task_release_writes(thread->task);
}

void patch_suspend(struct thread *thread, struct patch *patch)
{
	SCOPED(array_free) struct patch **patches = NULL;
	arrput(patches, patch);
	jumps_remove(thread, patches);
}

void patch_discard(struct thread *thread, struct patch *patch)
{
	if (!patch)
		return;
	patch_suspend(thread, patch);
	patch_unclaim(thread->space, patch);
	FOR_EACH_STEP(step, patch)
		if (step->stub.size)
			arrput(patches_of(thread->space)->pending, step->address);
}
