#include "patch/stubs.h"

#include "patch/patches.h"

// The step whose stub or moved instruction holds `pc`.
static const struct patch_step *step_around(const struct patch *patch, uint64_t pc)
{
	size_t index = patch->count - 1;
	while (patch->code.start + patch->steps[index].offset > pc)
		index--;
	return &patch->steps[index];
}

bool stub_locate(struct address_space *space, uint64_t pc, struct stub_place *out)
{
	struct patch *patch = patch_around(space, pc);
	const struct patch_step *step = patch ? step_around(patch, pc) : NULL;
	if (step)
		*out = (struct stub_place){ patch, step, pc - patch->code.start - step->offset };
	return step;
}

uint64_t stub_address(struct address_space *space, uint64_t address, bool past_stub)
{
	const struct patch *patch = patch_over(space, address);
	const struct patch_step *step = patch && patch->state == PATCH_LIVE ? patch_step_at(patch, address) : NULL;
	if (!step || (!past_stub && !step->stub.size))
		return 0;
	return patch->code.start + step->offset + (past_stub ? step->stub.size : 0);
}

bool stub_leave(struct thread *thread, struct stub_place place)
{
	const struct patch_step *step = place.step;
	struct regs *regs = task_change_regs(thread->task);
	if (place.offset < step->stub.size) {
		arch_set_pc(regs, step->address);
		return arch_leave_stub(&step->stub, place.offset, ring_of(thread)->header, task_memory(thread->task),
				       regs) ||
		       ring_of(thread)->repeats;
	}
	for (size_t i = 0; i < step->moved.point_count; i++) {
		struct resume_point point = step->moved.points[i];
		if (place.offset != (size_t)step->stub.size + point.offset)
			continue;
		arch_resume_at(regs, point);
		return point.pending && step->stub.size;
	}
	return false;
}

void stub_restart(struct thread *thread)
{
	struct stub_place place;
	uint64_t pc = arch_pc(task_regs(thread->task));
	if (!stub_locate(thread->space, pc, &place) || place.offset < place.step->stub.all_saved ||
	    place.offset >= place.step->stub.recorded || arch_is_stub_trap(&place.step->stub, place.offset))
		return;
	stub_leave(thread, place);
	arch_set_pc(task_change_regs(thread->task), pc - place.offset);
}

bool stubs_leave(struct thread *thread)
{
	struct address_space *space = thread->space;
	struct stub_place place;
	uint64_t pc = arch_pc(task_regs(thread->task));
	const struct patch *trampolineped = patch_over(space, pc);
	if (trampolineped && trampolineped->trampoline == pc)
		arch_set_pc(task_change_regs(thread->task), trampolineped->window.start);
	bool crossed = stub_locate(space, pc, &place) && stub_leave(thread, place);
	ring_of(thread)->repeats = ring_of(thread)->follows_stop = false;
	// The thread will go on from an instruction that the jump has replaced.
	pc = arch_pc(task_regs(thread->task));
	struct patch *patch = patch_over(space, pc);
	if (patch && pc != patch->window.start)
		patch_suspend(thread, patch);
	return crossed;
}

// Up to a stub's record, what the probe has retired; after it, the negative of what it has yet to retire.
static struct extra_work work_unrecorded(struct thread *thread, uint64_t pc)
{
	struct stub_place place;
	const struct patch *trampolineped = patch_over(thread->space, pc);
	if (!stub_locate(thread->space, pc, &place))
		return trampolineped && trampolineped->trampoline == pc ? (struct extra_work){ 1, 1 }
									: (struct extra_work){ 0 };
	const struct patch_step *step = place.step;
	struct regs unused = { 0 };
	if (place.offset >= step->stub.size)
		return extra_work_plus(step->stub.size ? (struct extra_work){ 0 } : step->before, -1, step->after);
	struct extra_work done = arch_stub_work(step->request, place.offset);
	if (!arch_leave_stub(&step->stub, place.offset, NULL, task_memory(thread->task), &unused))
		return extra_work_plus(step->before, 1, done);
	return extra_work_plus(extra_work_plus(done, -1, arch_stub_work(step->request, step->stub.size)), -1,
			       step->after);
}

struct extra_work stub_work_at_stop(struct thread *thread, const struct stop *stop)
{
	struct stub_place place;
	if (!recorder_of(thread->space->tracee)->core)
		return (struct extra_work){ 0 };
	const struct regs *regs = task_regs(thread->task);
	bool at_trap = stop->kind == STOP_SIGNAL && stop->signal == SIGTRAP &&
		       stub_locate(thread->space, arch_trap_address(regs), &place) && place.step->stub.size &&
		       arch_is_stub_trap(&place.step->stub, place.offset);
	return work_unrecorded(thread, at_trap ? arch_trap_address(regs) : arch_pc(regs));
}

struct extra_work stub_work_at_resume(struct thread *thread)
{
	struct extra_work none = { 0 };
	return recorder_of(thread->space->tracee)->core
		       ? extra_work_plus(none, -1, work_unrecorded(thread, arch_pc(task_regs(thread->task))))
		       : none;
}

bool stubs_own_fault(struct thread *thread, int signal)
{
	struct stub_place place;
	siginfo_t info;
	if ((signal != SIGSEGV && signal != SIGBUS && signal != SIGILL) ||
	    !stub_locate(thread->space, arch_pc(task_regs(thread->task)), &place) ||
	    place.offset >= place.step->stub.size || !task_signal_info(thread->task, &info) || info.si_code <= 0)
		return false;
	struct breakpoint *breakpoint = breakpoint_at(thread->space, place.step->address);
	breakpoint->why_it_traps = "its stub faulted, at the end of a stack or on a forbidden instruction";
	patch_discard(thread, place.patch);
	return true;
}
