#include "patch/stops.h"

#include "patch/assemble.h"
#include "patch/blocks.h"
#include "patch/calls.h"
#include "patch/directory.h"
#include "patch/image.h"
#include "patch/install.h"
#include "patch/jumps.h"
#include "patch/leave.h"
#include "patch/patched_code.h"
#include "patch/patches.h"
#include "patch/requests.h"
#include "patch/stubs.h"
#include "patch/tables.h"
#include "tracee/actions.h"
#include "tracee/breakpoints.h"

// Most programs pass a hook once or twice, and then neither a block nor a jump is worth what it costs to set up.
enum { HOOK_TRAPS_BEFORE_BLOCK = 8, HOOK_TRAPS_BEFORE_JUMP = 3 };
// A patch is often suspended for a few hits.
enum { TRAPS_TO_NOTE = 1000 };

static void leave_trampoline(struct thread *thread)
{
	struct patch_thread *state = state_of(thread);
	uint64_t pc = arch_pc(task_regs(thread->task));
	const struct patch_step *step =
		patched_covers(thread->space, pc) ? patch_step_by_trampoline(patch_over(thread->space, pc), pc) : NULL;
	uint64_t jump = pc == state->rewind_from ? state->rewind_to : step ? step->address : 0;
	state->rewind_from = state->rewind_to = 0;
	if (!jump)
		return;
	arch_set_pc(task_change_regs(thread->task), jump);
	meter_expect_extra_work(thread->meter, (struct extra_work){ 1, 1 });
}

void stops_begin(struct thread *thread, const struct stop *stop)
{
	const struct tracee *tracee = thread->space->tracee;
	run_of(tracee)->region_count = arrlenu(tracee->options.regions->regions);
	if (block_of(thread))
		thread->signal_mask = READ_ONCE(block_of(thread)->signal_mask);
	calls_drain(thread);
	// After a trap, the pc lies past an instruction that has not run, and may be anything.
	bool may_have_trapped =
		stop->kind == STOP_SIGNAL && stop->signal == SIGTRAP && thread_has_trapped(thread, &(bool){ false });
	if (stop->kind != STOP_GONE && stop->kind != STOP_EXEC && !may_have_trapped &&
	    (state_of(thread)->rewind_from || patched_covers(thread->space, arch_pc(task_regs(thread->task)))) &&
	    !task_has_trap_pending(thread->task))
		leave_trampoline(thread);
}

enum trap_owner stops_claim_trap(struct thread *thread, struct engine_trap *trap)
{
	uint64_t address = arch_trap_address(task_regs(thread->task)), runtime = patches_of(thread->space)->runtime;
	struct stub_place place;
	bool is_request = runtime && address == runtime + (uint64_t)runtime_offsets().request_trap;
	if (!is_request && !(stub_locate(thread->space, address, &place) && place.step->stub.size &&
			     place.offset == place.step->stub.trap))
		return OWNER_UNKNOWN;
	if (!thread_has_trapped(thread, &trap->has_merged))
		return OWNER_PROGRAM;
	trap->is_reading = is_request && block_of(thread) && READ_ONCE(block_of(thread)->request) == REQUEST_READ;
	if (!is_request) {
		trap->breakpoint = breakpoint_at(thread->space, place.step->address);
		patch_leave(thread, place);
	}
	return OWNER_ENGINE;
}

static bool wants_block(struct thread *thread, const struct breakpoint *breakpoint)
{
	return breakpoint->site ||
	       (breakpoint_needs_stub(breakpoint) &&
		(arrlen(patches_of(thread->space)->spare) || ++state_of(thread)->hook_traps > HOOK_TRAPS_BEFORE_BLOCK));
}

bool stops_take_hit(struct thread *thread, struct breakpoint *breakpoint, const struct engine_trap *trap)
{
	struct patch_thread *state = state_of(thread);
	const char *lost = block_of(thread) ? directory_renew(thread, trap) : NULL;
	if (lost)
		block_refuse(thread, lost);
	if (!block_of(thread) && wants_block(thread, breakpoint) && assemble_runtime(thread))
		block_give(thread);
	if (block_of(thread) && breakpoint_needs_stub(breakpoint)) {
		if (breakpoint->site || breakpoint->pinned || ++breakpoint->hits > HOOK_TRAPS_BEFORE_JUMP)
			install_jump(thread, breakpoint);
		if (!install_stub(thread, breakpoint))
			block_refuse(thread, "there is no room for a stub near it");
	}
	bool stays_trap = block_of(thread) && breakpoint_needs_stub(breakpoint) &&
			  !patched_covers(thread->space, breakpoint->insn.address);
	const char *reason = state->refusal ? state->refusal : breakpoint->why_it_traps;
	if (!reason && stays_trap && (breakpoint->site || breakpoint->pinned) && ++breakpoint->hits > TRAPS_TO_NOTE)
		reason = "a signal handler or a goroutine may yet go on among the instructions that a jump would "
			 "replace";
	if (reason &&
	    (breakpoint->site || (breakpoint->pinned && (block_of(thread) || account_has_open(thread->account)))))
		breakpoint_note_trap(thread, breakpoint, reason);
	if ((stays_trap && (breakpoint->site || reason)) || (block_of(thread) && breakpoint->hooks & STOPPING_HOOKS)) {
		meter_count_trap(thread->meter);
		block_of(thread)->has_trapped = breakpoint->site;
	}
	return block_of(thread);
}

uint64_t stops_pass(struct thread *thread, struct breakpoint *breakpoint,
		    const struct engine_trap *trap __attribute__((unused)), bool has_crossed)
{
	struct stub_place place;
	// A thread that traps may have come upon a new stack.
	if (!tables_publish_stacks(thread))
		tracee_lose_records(thread->space->tracee);
	uint64_t stub = block_of(thread) && !has_crossed ? patches_stub(thread->space, breakpoint->insn.address) : 0;
	uint64_t pc = stub ? stub : patched_moved_to(thread->space, breakpoint->insn.address);
	if (!pc || !stub_locate(thread->space, pc, &place))
		return 0;
	// It has not come by the jump, and may not go through the stub.
	bool has_stub_ahead = stub || (block_of(thread) && !place.step->stub.size && place.step->before.instructions);
	meter_expect_extra_work(thread->meter,
				has_stub_ahead ? extra_work_plus((struct extra_work){ 0 }, -1, place.step->before)
					       : place.step->after);
	return pc;
}

bool stops_own_fault(struct thread *thread, int signal)
{
	uint64_t pc = arch_pc(task_regs(thread->task));
	struct stub_place place;
	siginfo_t info;
	bool in_stub = stub_locate(thread->space, pc, &place) && place.offset < place.step->stub.size;
	if ((signal != SIGSEGV && signal != SIGBUS && signal != SIGILL && signal != SIGFPE) ||
	    (!in_stub && !runtime_has_stack(thread, arch_sp(task_regs(thread->task)))) ||
	    !task_signal_info(thread->task, &info) || info.si_code <= 0)
		return false;
	actions_repair_after_fault(thread, signal);
	if (!in_stub)
		return request_survive_fault(thread);
	static const char reason[] = "its stub faulted, at the end of a stack or on a forbidden instruction";
	patch_leave(thread, place);
	breakpoint_at(thread->space, place.step->address)->why_it_traps = reason;
	if (place.patch->state != PATCH_DISCARDED)
		patch_discard(thread, place.patch);
	block_refuse(thread, reason);
	return true;
}

enum resume stops_choose_code(struct thread *thread)
{
	if (patches_of(thread->space)->by_code && !thread->entering_handler && !thread->resume_at)
		leave_stale_code(thread);
	return RESUME_RUN;
}
