// One trap, from the stop to the resume.
#include "probe/internal.h"

#include <sys/syscall.h>
#include <unistd.h>

static bool is_on_stack(const struct replay *replay, const struct thread *thread, uint64_t stack)
{
	return replay->stack == stack && (stack || replay->owner == thread);
}

// A crossing at or above a replay's frame shows that the handler has ended, one way or another.
static bool take_replay(struct thread *thread, const struct crossing *crossing)
{
	struct image *image = thread->image;
	bool found = false;
	for (size_t i = arrlenu(image->replays); i--;) {
		const struct replay *replay = &image->replays[i];
		if (!is_on_stack(replay, thread, crossing->stack) || replay->sp > crossing->sp)
			continue;
		found |= replay->crossed && replay->sp == crossing->sp && replay->address == crossing->address &&
			 crossing->arrival == ARRIVAL_PLAIN;
		arrdelswap(image->replays, i);
	}
	return found;
}

void trap_forget_replays(struct thread *thread)
{
	take_replay(thread, &(struct crossing){ .sp = UINT64_MAX });
}

void trap_return_to_original(struct thread *thread)
{
	if (thread->resume_at)
		arch_set_pc(task_change_regs(thread->task), thread->resume_at);
	thread->resume_at = 0;
	const struct breakpoint *again = breakpoint_leave_slot(thread);
	bool crossed = translation_leave(thread) || stubs_leave(thread) || (again && again->site);
	if (!crossed && (!thread->image->prober->patching || thread->image->is_go))
		return;
	const struct regs *regs = task_regs(thread->task);
	struct position position = stack_position(thread, regs);
	struct replay replay = { position.stack, arch_sp(regs) + position.offset,
				 again ? again->insn.address : arch_pc(regs), thread, crossed };
	// A second signal may come before the thread has moved.
	replay.crossed |= take_replay(
		thread, &(struct crossing){ .stack = replay.stack, .sp = replay.sp, .address = replay.address });
	arrput(thread->image->replays, replay);
}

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
	if (breakpoint)
		breakpoint->pinned |= thread->image->prober->patching && !thread->image->is_go;
	return breakpoint ? address : 0;
}

static void cross(struct thread *thread, const struct breakpoint *breakpoint, enum arrival arrival)
{
	const struct site *site = breakpoint->site;
	const struct regs *regs = task_regs(thread->task);
	struct position position = stack_position(thread, regs);
	struct crossing crossing = { .stack = position.stack,
				     .sp = arch_sp(regs) + position.offset,
				     .address = breakpoint->insn.address,
				     .arrival = arrival,
				     .is_catch = breakpoint->hooks & HOOK_CATCH,
				     .jump_taken = arch_branch_taken(&breakpoint->insn, regs),
				     .shared_thread = position.shared_thread };
	if (take_replay(thread, &crossing))
		return;
	uint64_t frame = 0;
	if (site || arrival != ARRIVAL_PLAIN)
		frame = stack_frame(thread->task, regs,
				    site ? site->frame : stack_rule_at(thread->image, crossing.address));
	crossing.frame = frame ? frame + position.offset : crossing.sp + 1;
	crossing.return_address = site ? watch_return(thread, site, frame) : 0;
	counting_cross_site(thread, &crossing, site, &breakpoint->insn);
}

static void visit(struct thread *thread, struct breakpoint *breakpoint)
{
	uint64_t address = breakpoint->insn.address;
	if (thread->cleanup == address) {
		hooks_arrived(thread, thread->landing);
		thread->landing = address;
		thread->cleanup = 0;
		thread->arrival = ARRIVAL_EXITING;
	}
	bool landed = thread->landing == address,
	     awaited = account_awaits(thread->image->prober->options.account, address);
	// Return addresses and landings stay planted while they are in use, which spares two writes a call.
	if (!breakpoint->site && !breakpoint->hooks && !breakpoint->expected && !breakpoint->pinned && !awaited)
		breakpoint_unplant(thread, breakpoint);
	if (landed) {
		hooks_arrived(thread, address);
		thread->landing = 0;
	}
	ifuncs_check_return(thread, address);
	if (breakpoint->site || landed ||
	    ((awaited || breakpoint->hooks & HOOK_CATCH) && account_has_open(thread->account)))
		cross(thread, breakpoint, landed ? thread->arrival : ARRIVAL_PLAIN);
	hooks_run(thread, breakpoint);
}

static void go_on(struct thread *thread, uint64_t pc)
{
	struct image *image = thread->image;
	struct breakpoint *breakpoint = breakpoint_at(image, arena_owner(image, pc));
	// After a hook, the shadow of the signal state may be ahead of the thread, and could not undo another trap.
	bool calibrate = (breakpoint ? !breakpoint->hooks : patch_around(image, pc) != NULL) && !image->releasing &&
			 meter_wants_empty_interval(thread->meter);
	thread->resume_at = calibrate ? pc : 0;
	arch_set_pc(task_change_regs(thread->task), calibrate ? arena_empty_interval(image) : pc);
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

// Patches the site and gives the thread a ring, if that can be done. Returns the stub to go on at, or 0.
static uint64_t hand_over_to_stub(struct thread *thread, struct breakpoint *breakpoint)
{
	struct image *image = thread->image;
	if (!image->prober->patching || breakpoint->hooks ||
	    (!breakpoint->site && !(breakpoint->pinned && account_has_open(thread->account))))
		return 0;
	bool has_ring = ring_ensure(thread),
	     on_own_stack = has_ring && !stack_position(thread, task_regs(thread->task)).stack;
	if (on_own_stack)
		patch_breakpoint(thread, breakpoint);
	const char *reason = thread->ring.refusal	 ? thread->ring.refusal
			     : has_ring && !on_own_stack ? "it runs on a coroutine's stack"
							 : breakpoint->why_it_traps;
	if (reason)
		prober_note_trap(thread, breakpoint, reason);
	thread->ring.follows_stop =
		on_own_stack && drain_can_record(thread) && stub_address(image, breakpoint->insn.address, false);
	return thread->ring.follows_stop ? stub_address(image, breakpoint->insn.address, false) : 0;
}

static uint64_t pass_breakpoint(struct thread *thread, struct breakpoint *breakpoint, bool from_stub)
{
	if (breakpoint->site && breakpoint->site->chosen_by_ifunc)
		ifuncs_find_aliases(thread, breakpoint);
	// A stub that has just refused to record is sent back to only if the thread has had no ring until now.
	bool had_ring = thread->ring.is_ready && directory_leads_to_ring(thread);
	uint64_t pc = hand_over_to_stub(thread, breakpoint);
	if (pc && !(from_stub && had_ring))
		return pc;
	thread->ring.follows_stop = false;
	visit(thread, breakpoint);
	if (thread->image->prober->options.translates)
		return thread->translation.past_probe = breakpoint->insn.address;
	bool was_planted = breakpoint->planted;
	pc = breakpoint_way_past(thread, breakpoint);
	if (was_planted && !breakpoint->planted && breakpoint->site)
		prober_miss_site(thread, breakpoint->site);
	return pc;
}

// The crossing is in the account. Running the stub again tells exactly when the thread went on.
static uint64_t pass_recorded(struct thread *thread, struct breakpoint *breakpoint)
{
	struct ring *ring = &thread->ring;
	struct breakpoint *learned = breakpoint_at(thread->image, ring->learned);
	if (learned && !thread->image->releasing)
		patch_breakpoint(thread, learned);
	if (ring->was_full)
		ring_grow(thread, RING_SIZE);
	ring->learned = 0;
	uint64_t stub = stub_address(thread->image, breakpoint->insn.address, false);
	ring->repeats = ring->follows_stop = stub && !ring->lacks_return && !ring->refusal &&
					     directory_leads_to_ring(thread) && drain_can_record(thread);
	return ring->repeats ? stub : breakpoint_way_past(thread, breakpoint);
}

static void handle_translated_trap(struct thread *thread, uint64_t time)
{
	struct translation *translation = &thread->translation;
	uint64_t pc = arch_pc(task_regs(thread->task));
	struct breakpoint *breakpoint = translation->trap == TRAP_PROBE ? breakpoint_at(thread->image, pc) : NULL;
	meter_stop(thread->meter, END_AT_TRAP, time);
	signals_repair(thread);
	if (translation->trap_has_merged)
		syscall(SYS_tgkill, thread->task->pid, thread->task->tid, SIGTRAP);
	if (translation->trap == TRAP_SYSCALL)
		translation_note_syscall(thread);
	if (breakpoint) {
		bool records = !breakpoint_describe_stub(breakpoint, &(struct stub_request){ 0 });
		pass_breakpoint(thread, breakpoint, false);
		if (records)
			journal_learn(thread);
	}
	go_on(thread, pc);
}

bool trap_handle(struct thread *thread, uint64_t time)
{
	if (thread->translation.trap)
		handle_translated_trap(thread, time);
	if (thread->translation.trap || thread->translation.was_inside)
		return thread->translation.trap;
	struct task *task = thread->task;
	uint64_t address = arch_trap_address(task_regs(task));
	struct stub_place place = { 0 };
	bool was_empty = thread->resume_at && address == arena_empty_interval_trap(thread->image);
	bool in_stub = stub_locate(thread->image, address, &place) && place.step->stub.size &&
		       arch_is_stub_trap(&place.step->stub, place.offset);
	struct breakpoint *breakpoint = breakpoint_at(thread->image, in_stub ? place.step->address : address);
	bool blocked = thread->signal_mask & signal_bit(SIGTRAP);
	siginfo_t info = { .si_code = arch.trap_code };
	if (!breakpoint && !was_empty)
		return false;
	// Only a trap leaves the pc in the middle of an instruction.
	if ((blocked || in_stub || !breakpoint || breakpoint->insn.size <= arch.trap_size) &&
	    !task_signal_info(task, &info))
		return false;
	// If the program had a SIGTRAP of its own blocked and pending, the two have merged into one.
	bool merged = info.si_code <= 0 && blocked;
	if (info.si_code != arch.trap_code && !merged)
		return false;
	arch_set_pc(task_change_regs(task), address);
	bool recorded = in_stub && stub_leave(thread, place);
	meter_stop(thread->meter, was_empty ? END_OF_EMPTY : recorded ? END_IN_STUB : END_AT_TRAP, time);
	signals_repair(thread);
	if (merged)
		syscall(SYS_tgkill, task->pid, task->tid, SIGTRAP);
	if (was_empty || !breakpoint)
		go_on(thread, thread->resume_at);
	else
		go_on(thread,
		      recorded ? pass_recorded(thread, breakpoint) : pass_breakpoint(thread, breakpoint, in_stub));
	return true;
}
