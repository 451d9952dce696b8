#include "patch/stubs.h"

#include "patch/image.h"
#include "patch/patches.h"

bool stub_locate(const struct address_space *space, uint64_t pc, struct stub_place *out)
{
	struct patch *patch = patch_around(space, pc);
	if (!patch)
		return false;
	const struct patch_step *step = &patch->steps[patch->count - 1];
	while (patch->code.start + step->offset > pc)
		step--;
	*out = (struct stub_place){ patch, step, pc - patch->code.start - step->offset };
	return true;
}

bool runtime_holds(const struct address_space *space, uint64_t pc)
{
	return patches_of(space)->runtime && pc - patches_of(space)->runtime < runtime_size();
}

bool runtime_has_stack(const struct thread *thread, uint64_t sp)
{
	return block_of(thread) && state_of(thread)->place.address - sp <= RUNTIME_STACK_SIZE;
}

bool stub_of_caller(const struct thread *thread, struct stub_place *out)
{
	struct regs regs = *task_regs(thread->task);
	return block_of(thread) &&
	       stub_locate(thread->space, *arch_runtime_way_out(&block_of(thread)->frame, &regs), out) &&
	       out->step->stub.size && out->offset == out->step->stub.returned;
}

static uint64_t address_of(struct stub_place place)
{
	return place.patch->code.start + place.step->offset + place.offset;
}

bool stub_program_regs(struct thread *thread, struct regs *out)
{
	struct stub_place place;
	if (!stub_of_caller(thread, &place))
		return false;
	*out = *task_regs(thread->task);
	arch_leave_runtime(&block_of(thread)->frame, out);
	arch_leave_stub(&place.step->stub, place.offset, &block_of(thread)->frame, task_memory(thread->task), out);
	arch_set_pc(out, place.step->address);
	return true;
}

bool stub_abandon_runtime(struct thread *thread)
{
	struct stub_place place;
	struct regs regs;
	if (!stub_of_caller(thread, &place) || !stub_program_regs(thread, &regs))
		return false;
	place.offset = 0;
	arch_set_pc(&regs, address_of(place));
	*task_change_regs(thread->task) = regs;
	return true;
}

// A thread's counts allow for whole stubs. These corrections are for the parts that it runs twice, or not at all.
void stub_leave(struct thread *thread, struct stub_place *place)
{
	const struct stub_layout *stub = &place->step->stub;
	struct regs *regs = task_change_regs(thread->task);
	if (place->offset >= stub->size)
		return;
	size_t end = place->offset >= stub->returned ? stub->size : 0;
	arch_leave_stub(stub, place->offset, block_of(thread) ? &block_of(thread)->frame : NULL,
			task_memory(thread->task), regs);
	if (run_of(thread->space->tracee)->groups)
		meter_expect_extra_work(thread->meter, extra_work_plus(arch_stub_work(stub, place->offset), -1,
								       arch_stub_work(stub, end)));
	place->offset = end;
	arch_set_pc(regs, address_of(*place));
}

bool patch_leave(struct thread *thread, struct stub_place place)
{
	const struct patch_step *step = place.step;
	struct regs *regs = task_change_regs(thread->task);
	stub_leave(thread, &place);
	bool has_stub_ahead = step->stub.size ? !place.offset : step->before.instructions;
	if (has_stub_ahead)
		meter_expect_extra_work(thread->meter, step->before);
	else if (block_of(thread))
		meter_expect_extra_work(thread->meter, extra_work_plus((struct extra_work){ 0 }, -1, step->after));
	else
		meter_cancel_extra_work(thread->meter);
	arch_set_pc(regs, step->address);
	for (size_t i = 0; i < step->moved.point_count; i++) {
		struct resume_point point = step->moved.points[i];
		if (place.offset != (size_t)step->stub.size + point.offset)
			continue;
		arch_resume_at(regs, point);
		return point.pending && step->stub.size;
	}
	return false;
}
