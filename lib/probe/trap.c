#include "probe/trap.h"

#include "probe/hooks.h"
#include "probe/ifuncs.h"
#include "probe/signals.h"
#include "probe/threads.h"
#include "tracee/actions.h"
#include "tracee/arena.h"
#include "tracee/breakpoints.h"
#include "tracee/engine.h"
#include "tracee/hit.h"
#include "tracee/resumptions.h"
#include "tracee/stacks.h"

#include <sys/syscall.h>
#include <unistd.h>

// Where the frame will return to, with a breakpoint there. 0 if that cannot be.
static uint64_t watch_return(struct thread *thread, const struct site *site, uint64_t frame)
{
	bool awaited = false, at_entry = false;
	FOR_EACH(action, site->actions) {
		awaited |= action->awaits_return;
		at_entry |= action->kind == ACTION_ENTER;
	}
	uint64_t address = 0;
	if (awaited && at_entry)
		arch_return_address(task_regs(thread->task), task_memory(thread->task), &address);
	else if (awaited && frame)
		address = stack_return_address(thread->task, task_regs(thread->task), site->frame, frame);
	struct breakpoint *breakpoint = address ? breakpoint_plant(thread, address) : NULL;
	return breakpoint ? address : 0;
}

static void cross(struct thread *thread, const struct breakpoint *breakpoint, enum arrival arrival)
{
	const struct site *site = breakpoint->site;
	const struct regs *regs = task_regs(thread->task);
	struct hit hit = { .site = site,
			   .insn = &breakpoint->insn,
			   .address = breakpoint->insn.address,
			   .position = stack_position(thread, regs),
			   .sp = arch_sp(regs),
			   .arrival = arrival,
			   .is_catch = breakpoint->hooks & HOOK_CATCH,
			   .has_trapped = true,
			   .jump_taken = arch_branch_taken(&breakpoint->insn, regs) };
	if (site || arrival != ARRIVAL_PLAIN)
		hit.frame =
			stack_frame(thread->task, regs, site ? site->frame : stack_rule_at(thread->space, hit.address));
	hit.return_address = site ? watch_return(thread, site, hit.frame) : 0;
	thread_cross(thread, &hit);
}

static void visit(struct thread *thread, const struct breakpoint *breakpoint, bool awaited)
{
	uint64_t address = breakpoint->insn.address;
	if (thread->cleanup == address) {
		breakpoint_arrived(thread, thread->landing);
		thread->landing = address;
		thread->cleanup = 0;
		thread->arrival = ARRIVAL_EXITING;
	}
	bool landed = thread->landing == address;
	meter_count_trap(thread->meter);
	if (landed) {
		breakpoint_arrived(thread, address);
		thread->landing = 0;
	}
	if (breakpoint->site || landed ||
	    ((awaited || breakpoint->hooks & HOOK_CATCH) && account_has_open(thread->account)))
		cross(thread, breakpoint, landed ? thread->arrival : ARRIVAL_PLAIN);
}

static void go_on(struct thread *thread, uint64_t pc, bool may_calibrate)
{
	struct address_space *space = thread->space;
	struct breakpoint *breakpoint = breakpoint_at(space, arena_owner(space, pc));
	bool calibrate = may_calibrate && arenas_hold(space, pc) && !space->releasing &&
			 meter_wants_empty_interval(thread->meter);
	thread->resume_at = calibrate ? pc : 0;
	arch_set_pc(task_change_regs(thread->task), calibrate ? arena_empty_interval(space) : pc);
	if (breakpoint && !calibrate) {
		bool taken = arch_branch_taken(&breakpoint->insn, task_regs(thread->task));
		// A return that has been counted already is now as good as a jump that was added.
		meter_expect_extra_work(thread->meter, site_ends_frame(breakpoint->site)
							       ? (struct extra_work){ 1, 1 }
							       : arch_extra_work(&breakpoint->insn, taken));
	}
	if (!thread->held)
		thread_resume(thread, 0);
}

static bool has_resumed(struct thread *thread, uint64_t address)
{
	const struct regs *regs = task_regs(thread->task);
	struct position position = stack_position(thread, regs);
	return resumptions_take(thread, position.stack, arch_sp(regs) + position.offset, address) &&
	       thread->landing != address;
}

// `trap` is NULL for the breakpoint's own. Returns where the thread goes on.
static uint64_t pass_breakpoint(struct thread *thread, struct breakpoint *breakpoint, const struct engine_trap *trap)
{
	const struct tracee *tracee = thread->space->tracee;
	if (breakpoint->may_be_relocated)
		breakpoint_read_relocated(thread, breakpoint);
	if (breakpoint->site && breakpoint->site->chosen_by_ifunc)
		ifuncs_find_aliases(thread, breakpoint);
	uint64_t address = breakpoint->insn.address;
	bool awaited = account_awaits(tracee->options.account, address);
	// Return addresses and landings stay planted while they are in use, which spares two writes a call.
	if (!breakpoint->site && !breakpoint->hooks && !breakpoint->expected && !breakpoint->pinned && !awaited)
		breakpoint_unplant(thread, breakpoint);
	ifuncs_check_return(thread, address);
	hooks_check_mmap_return(thread, address);
	bool is_resumption = arrlen(thread->space->resumptions) && has_resumed(thread, address);
	bool by_engine = ENGINE_ASK(tracee, takes_hit, thread, breakpoint, trap);
	if (!by_engine && !is_resumption)
		visit(thread, breakpoint, awaited);
	hooks_run(thread, breakpoint->insn.address, breakpoint->hooks & (by_engine ? STOPPING_HOOKS : ~0U));
	uint64_t pc = ENGINE_ASK(tracee, pass, thread, breakpoint, trap, !by_engine || is_resumption);
	if (pc)
		return pc;
	bool was_planted = breakpoint->planted;
	pc = breakpoint_way_past(thread, breakpoint);
	if (was_planted && !breakpoint->planted && breakpoint->site)
		thread_miss_site(thread, breakpoint->site);
	return pc;
}

// A breakpoint's trap, or the one that ends an empty interval.
static bool claim_trap(struct thread *thread, struct engine_trap *trap, bool *was_empty)
{
	uint64_t address = arch_trap_address(task_regs(thread->task));
	*was_empty = thread->resume_at && address == arena_empty_interval_trap(thread->space);
	trap->breakpoint = *was_empty ? NULL : breakpoint_at(thread->space, address);
	if (!trap->breakpoint && !*was_empty)
		return false;
	// Only a trap leaves the pc in the middle of an instruction.
	bool is_evident = trap->breakpoint && trap->breakpoint->insn.size > arch.trap_size &&
			  !(thread->signal_mask & signal_bit(SIGTRAP));
	if (!is_evident && !thread_has_trapped(thread, &trap->has_merged))
		return false;
	arch_set_pc(task_change_regs(thread->task), *was_empty ? thread->resume_at : address);
	return true;
}

bool trap_handle(struct thread *thread, uint64_t time)
{
	struct task *task = thread->task;
	struct engine_trap trap = { 0 };
	bool was_empty = false;
	enum trap_owner owner = ENGINE_ASK(thread->space->tracee, claim_trap, thread, &trap);
	if (owner == OWNER_PROGRAM || (owner == OWNER_UNKNOWN && !claim_trap(thread, &trap, &was_empty)))
		return false;
	meter_stop(thread->meter, was_empty ? END_OF_EMPTY : trap.is_reading ? END_AT_OTHER_STOP : END_AT_TRAP, time);
	actions_repair_after_trap(thread);
	if (trap.has_merged)
		syscall(SYS_tgkill, task->pid, task->tid, SIGTRAP);
	if (trap.is_at_syscall)
		signals_note_syscall(thread);
	if (owner == OWNER_ENGINE && !trap.breakpoint)
		ENGINE_TELL(thread->space->tracee, serve, thread);
	// After a hook, the shadow of the signal state may be ahead of the thread, and could not undo another trap.
	bool may_calibrate = trap.breakpoint ? !(trap.breakpoint->hooks & HOOK_SYSCALL) : was_empty;
	go_on(thread,
	      trap.breakpoint ? pass_breakpoint(thread, trap.breakpoint, owner == OWNER_ENGINE ? &trap : NULL)
			      : arch_pc(task_regs(task)),
	      may_calibrate);
	return true;
}
