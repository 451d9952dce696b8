#include "patch/leave.h"

#include "base/clock.h"
#include "patch/blocks.h"
#include "patch/image.h"
#include "patch/jumps.h"
#include "patch/patches.h"
#include "patch/requests.h"
#include "patch/stubs.h"
#include "trace/excursion.h"
#include "tracee/actions.h"
#include "tracee/arena.h"
#include "tracee/breakpoints.h"

// A window is short, but may hold a loop or a string instruction.
enum { MOST_STEPS = 96 };

// The thread runs with its signals held back, and then seems to be at the stop where it was.
struct private_run {
	struct thread *thread;
	struct excursion excursion;
	bool has_begun;
};

static uint64_t pc_of(const struct thread *thread)
{
	return arch_pc(task_regs(thread->task));
}

// Returns the signal of its next trap or fault, or 0 if it has died.
static int run(struct private_run *aside, enum resume how)
{
	struct thread *thread = aside->thread;
	if (!aside->has_begun)
		excursion_begin(&aside->excursion, thread->task);
	aside->has_begun = true;
	block_publish(thread);
	meter_resume(thread->meter, false);
	int signal = excursion_run(&aside->excursion, how);
	if (signal)
		task_regs(thread->task);
	meter_stop(thread->meter,
		   !signal	       ? END_UNSEEN
		   : how == RESUME_RUN ? END_AT_TRAP
				       : END_AT_OTHER_STOP,
		   clock_now());
	if (block_of(thread))
		thread->signal_mask = READ_ONCE(block_of(thread)->signal_mask);
	return signal;
}

static void end_private_run(struct private_run *aside)
{
	struct thread *thread = aside->thread;
	if (!aside->has_begun)
		return;
	// A trap or a fault resets an action that ignores it.
	bool has_injected = false;
	for (int signal = 1; signal <= SIGSYS; signal++)
		has_injected |= probe_signal_index(signal) < PROBE_SIGNALS &&
				thread_action(thread, signal)->handler == HANDLER_IGNORE &&
				actions_restore(thread, signal);
	excursion_end(&aside->excursion, has_injected);
}

static uint64_t *way_out_of(struct thread *thread)
{
	return arch_runtime_way_out(&block_of(thread)->frame, task_change_regs(thread->task));
}

// Lets the runtime return to a trap in place of its stub. Afterwards the thread is in that stub.
static bool finish_runtime(struct private_run *aside)
{
	struct thread *thread = aside->thread;
	uint64_t runtime = patches_of(thread->space)->runtime;
	struct runtime_table table = runtime_offsets();
	struct stub_place caller;
	while (runtime_holds(thread->space, pc_of(thread)) && stub_of_caller(thread, &caller)) {
		uint64_t stub = *way_out_of(thread);
		*way_out_of(thread) = runtime + (uint64_t)table.finish_trap;
		int signal = run(aside, RESUME_RUN);
		uint64_t trap = arch_trap_address(task_regs(thread->task));
		*way_out_of(thread) = stub;
		if (signal == SIGTRAP && trap == runtime + (uint64_t)table.finish_trap)
			arch_set_pc(task_change_regs(thread->task), stub);
		else if (signal == SIGTRAP && trap == runtime + (uint64_t)table.request_trap)
			request_serve(thread);
		else if (!signal || !request_survive_fault(thread))
			return false;
	}
	return !runtime_holds(thread->space, pc_of(thread));
}

static bool is_hidden(const struct address_space *space, uint64_t address)
{
	const struct patch *patch = patch_over(space, address);
	return patch && patch->state == PATCH_LIVE && patch_hides(patch, address);
}

// Whether a handler could return to the thread's original address with the patches as they are.
static bool can_leave_freely(const struct thread *thread, struct stub_place place)
{
	const struct patch_step *step = place.step;
	if (place.offset < step->stub.size)
		return place.offset < step->stub.returned && !is_hidden(thread->space, step->address);
	for (size_t i = 0; i < step->moved.point_count; i++) {
		struct resume_point point = step->moved.points[i];
		if (place.offset == (size_t)step->stub.size + point.offset)
			return !(point.pending && step->stub.size) && !is_hidden(thread->space, point.pc);
	}
	return true;
}

// Its signals are blocked meanwhile, which a system call might notice.
static bool can_step(const struct thread *thread, struct stub_place place)
{
	const struct patch_step *step = place.step;
	if (place.offset < step->stub.size)
		return block_of(thread);
	struct insn insn;
	return memcmp(step->moved.code, arch.syscall, arch.syscall_size) != 0 &&
	       !(arch_decode(step->moved.code, step->moved.size, step->address, &insn) && arch_notices_step(&insn));
}

// A fault ends this early. The thread will have it again when it comes back.
static void step_to_free_place(struct private_run *aside)
{
	struct thread *thread = aside->thread;
	struct stub_place place;
	for (int steps = 0;
	     steps < MOST_STEPS && finish_runtime(aside) && stub_locate(thread->space, pc_of(thread), &place);
	     steps++) {
		if (place.patch->state != PATCH_LIVE || can_leave_freely(thread, place))
			return;
		if (place.offset >= place.step->stub.returned)
			stub_leave(thread, &place);
		if (!can_step(thread, place) || run(aside, RESUME_STEP) != SIGTRAP)
			return;
		// A program that has set the block's register for itself is caught by the stub's trap.
		if (stub_locate(thread->space, arch_trap_address(task_regs(thread->task)), &place) &&
		    place.step->stub.size && place.offset == place.step->stub.trap &&
		    aside->excursion.code == arch.trap_code)
			return;
	}
}

static bool is_fault(const struct thread *thread, int signal)
{
	siginfo_t info;
	return signal_bit(signal) & SYNCHRONOUS_SIGNALS && task_signal_info(thread->task, &info) && info.si_code > 0;
}

// Taking a patch out for a handler costs the time of several stops, and halts all threads. So a signal that may come at
// any time is delivered a few instructions later. The handler of a fault may skip the instruction, and so return to
// any.
bool leave_for_original(struct thread *thread, int signal)
{
	struct private_run aside = { .thread = thread };
	struct stub_place place;
	bool has_faulted = signal && is_fault(thread, signal);
	if (signal && !has_faulted)
		step_to_free_place(&aside);
	finish_runtime(&aside);
	end_private_run(&aside);
	bool was_inside = stub_locate(thread->space, pc_of(thread), &place),
	     crossed = was_inside && patch_leave(thread, place);
	uint64_t pc = pc_of(thread),
		 restart = arch_syscall_may_restart(task_regs(thread->task)) ? pc - arch.syscall_size : pc;
	struct patch *patch = patch_over(thread->space, restart);
	if (patch && (crossed || has_faulted || patch_hides(patch, restart)))
		patch_suspend(thread, patch);
	return crossed;
}

static bool is_replaced(const struct address_space *space, const struct patch *patch)
{
	for (size_t i = 0; patch->state == PATCH_DISCARDED && i < patch->count; i++)
		if (patch_over(space, patch->steps[i].address))
			return true;
	return false;
}

static void go_on_in_patch(struct thread *thread, bool crossed)
{
	uint64_t pc = pc_of(thread), stub = crossed ? 0 : patches_stub(thread->space, pc);
	if (!crossed && !is_hidden(thread->space, pc))
		return;
	uint64_t copy = stub ? stub : patches_moved(thread->space, pc);
	struct breakpoint *breakpoint = breakpoint_at(thread->space, pc);
	arch_set_pc(task_change_regs(thread->task), copy	 ? copy
						    : breakpoint ? breakpoint_way_past(thread, breakpoint)
								 : pc);
}

void leave_stale_code(struct thread *thread)
{
	struct address_space *space = thread->space;
	struct private_run aside = { .thread = thread };
	struct stub_place place;
	uint64_t pc = pc_of(thread);
	const struct breakpoint *passing = breakpoint_at(space, arena_owner(space, pc));
	bool is_in_patch = runtime_holds(space, pc) ? stub_of_caller(thread, &place) : stub_locate(space, pc, &place);
	bool is_stale = is_in_patch ? is_replaced(space, place.patch)
			: passing   ? patch_over(space, passing->insn.address) &&
					    !arch_syscall_may_restart(task_regs(thread->task))
				  : is_hidden(space, pc);
	// A trap that has been taken and not yet reported has moved the pc too.
	if (!is_stale || task_has_trap_pending(thread->task))
		return;
	bool is_out = finish_runtime(&aside), crossed = false;
	end_private_run(&aside);
	if (is_out && stub_locate(space, pc_of(thread), &place)) {
		crossed = patch_leave(thread, place);
	} else if (passing) {
		crossed = breakpoint_leave_slot(thread);
	}
	go_on_in_patch(thread, crossed);
}
