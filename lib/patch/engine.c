#include "patch/engine.h"

#include "patch/assemble.h"
#include "patch/attach.h"
#include "patch/blocks.h"
#include "patch/calibrate.h"
#include "patch/calls.h"
#include "patch/counters.h"
#include "patch/directory.h"
#include "patch/image.h"
#include "patch/install.h"
#include "patch/jumps.h"
#include "patch/leave.h"
#include "patch/patches.h"
#include "patch/requests.h"
#include "patch/segments.h"
#include "patch/settings.h"
#include "patch/stubs.h"
#include "patch/tables.h"
#include "tracee/breakpoints.h"

#include <linux/sched.h>

// Most programs pass a hook once or twice, and then neither a block nor a jump is worth what it costs to set up.
enum { HOOK_TRAPS_BEFORE_BLOCK = 8, HOOK_TRAPS_BEFORE_JUMP = 3 };
// A patch is often suspended for a few hits.
enum { TRAPS_TO_NOTE = 1000 };

static void destroy(struct tracee *tracee)
{
	shared_unmap(NULL, &run_of(tracee)->run_counts);
	free(TAKE(tracee->engine_state));
}

static char *set_up(struct tracee *tracee, struct patch_run *run)
{
	char *refusal = settings_choose(run, tracee);
	if (refusal)
		return refusal;
	if (run->core && !calibrate_runtime(run, tracee))
		return text_format("the hardware counters cannot be read from user space here, which takes %s",
				   arch.user_read_setting);
	run->run_counts.size = account_run_counts_size(tracee->options.account);
	if (!shared_create(&run->run_counts))
		return text_copy("memory could not be shared with the program");
	account_place_run_counts(tracee->options.account, run->run_counts.memory);
	tracee->wants_ticks = tracee->options.drains_early;
	return NULL;
}

static bool create(struct tracee *tracee)
{
	if (tracee->whole_run)
		return false;
	tracee->engine_state = NEW(struct patch_run);
	SCOPED(free) char *refusal = set_up(tracee, run_of(tracee));
	if (!refusal)
		return true;
	SCOPED(free) char *text = text_format("all: %s", refusal);
	tracee->options.on_trap(tracee->options.context, text);
	destroy(tracee);
	return false;
}

static void summarize(const struct tracee *tracee, struct engine_summary *summary)
{
	summary->doubtful_faults = run_of(tracee)->doubtful_faults;
	summary->stub = run_of(tracee)->crossing_cost;
}

static void tick(struct thread *thread, uint64_t now __attribute__((unused)))
{
	calls_drain(thread);
}

static void create_space(struct address_space *space, const struct address_space *parent)
{
	struct patch_space *own = space->engine_state = NEW(struct patch_space);
	segments_init(own, run_of(space->tracee));
	if (!parent)
		return;
	const struct patch_space *parents = patches_of(parent);
	own->blocks = parents->blocks;
	own->runtime = parents->runtime;
	own->stubs_written = parents->stubs_written;
	own->runtime_generation = parents->runtime_generation;
	own->has_unseen_stacks = parents->has_unseen_stacks;
	own->pending = COPY_OF(parents->pending);
	patches_copy(space, parent);
	for (ptrdiff_t i = 0; i < hmlen(parents->stacked_addresses); i++)
		hmput(own->stacked_addresses, parents->stacked_addresses[i].key, 0);
	// A handler that forks returns in both processes.
	FOR_EACH(replay, parent->replays)
		hmput(own->stacked_addresses, replay->address, 0);
}

// Whatever changed after the fork began is taken out, whether the child has it or not.
static void catch_up(struct thread *thread, uint64_t generation)
{
	struct patch_space *own = patches_of(thread->space);
	FOR_EACH(entry, own->by_code) {
		struct patch *patch = entry->patch;
		const struct patch *successor = patch_over(thread->space, patch->steps->address);
		if (patch->generation <= generation || patch->state == PATCH_FOR_TRAP)
			continue;
		if (successor && successor != patch && successor->generation <= generation)
			continue;
		patch->state = PATCH_LIVE;
		patch_discard(thread, patch);
	}
	FOR_EACH(entry, own->by_code)
		if (entry->patch->generation > generation && entry->patch->state == PATCH_FOR_TRAP)
			patch_unclaim(thread->space, entry->patch);
	if (own->runtime_generation > generation)
		own->runtime = own->blocks = 0;
}

static void restore_code(struct thread *thread)
{
	SCOPED(array_free) struct patch **patches = NULL;
	FOR_EACH(entry, patches_of(thread->space)->by_code)
		arrput(patches, entry->patch);
	jumps_remove(thread, patches);
}

static void unmap(struct thread *thread)
{
	blocks_recall_space(thread);
	blocks_unmap(patches_of(thread->space), thread);
	directory_unmap(thread);
	patches_forget(thread->space, (struct span){ 0, UINT64_MAX });
	patches_of(thread->space)->runtime = 0;
}

static void destroy_space(struct address_space *space)
{
	struct patch_space *own = patches_of(space);
	blocks_unmap(own, NULL);
	FOR_EACH(entry, own->by_code)
		free(entry->patch);
	arrfree(own->by_code);
	arrfree(own->by_original);
	arrfree(own->pending);
	hmfree(own->trap_stubs);
	hmfree(own->stacked_addresses);
	hmfree(own->watches);
	free(own);
}

// perforate wants a stop there. A thread that has no block stops at a stub anyway.
static struct breakpoint *plant(struct thread *thread, uint64_t address)
{
	if (block_of(thread) && patch_step_at(patch_over(thread->space, address), address))
		patch_discard(thread, patch_over(thread->space, address));
	return install_breakpoint(thread, address);
}

// The loader has yet to relocate the code of some files, so those get their jumps as they are hit. So do the bodies of
// ifuncs, whose other names are found at the first hit.
static void before_new_site(struct thread *thread, const struct site *site, uint64_t address)
{
	patch_discard(thread, patch_over(thread->space, address));
	patches_forget_trap_stub(thread->space, address);
	if (site && !site->chosen_by_ifunc &&
	    !space_module_at(thread->space, address)->module.binary->has_text_relocations)
		arrput(patches_of(thread->space)->pending, address);
}

// The first thread of a program is made ready before it starts, so that its first calls find the caches as they would
// be.
static void sites_planted(struct thread *thread)
{
	const struct tracee *tracee = thread->space->tracee;
	struct patch_run *run = run_of(tracee);
	run->region_count = arrlenu(tracee->options.regions->regions);
	segments_note_modules(thread->space);
	install_pending(thread);
	if (run->has_first_thread || !thread->space->started || tracee->was_attached ||
	    !patches_of(thread->space)->by_original)
		return;
	run->has_first_thread = true;
	if (arch_block_pointer(task_regs(thread->task)) || arch.has_block_register)
		if (block_give(thread) && !state_of(thread)->has_counters && !counters_map(thread))
			block_refuse(thread, "the program could not map its counters; see ulimit -l and -n");
}

static bool covers(struct address_space *space, uint64_t address)
{
	const struct patch *patch = patch_over(space, address);
	return patch && patch->state == PATCH_LIVE;
}

static bool hides(struct address_space *space, uint64_t address)
{
	return covers(space, address) && patch_hides(patch_over(space, address), address);
}

static uint64_t moved_to(struct address_space *space, uint64_t address)
{
	return covers(space, address) ? patches_moved(space, address) : 0;
}

static struct copied_probe *list_jumps_to(struct address_space *space, uint64_t target)
{
	struct copied_probe *jumps = NULL;
	FOR_EACH(entry, patches_of(space)->by_code) {
		const struct patch *patch = entry->patch;
		for (const struct patch_step *step = patch->steps; step < patch->steps + patch->count; step++) {
			uint64_t distance = target - (patch->code.start + step->offset);
			if (step->has_jump && patch->state == PATCH_LIVE)
				arrput(jumps, ((struct copied_probe){ step->address, step->address + distance }));
		}
	}
	return jumps;
}

static void unloaded(struct address_space *space, struct span span)
{
	patches_forget(space, span);
	tables_forget_watches(space, span);
}

static bool locate_frame(struct address_space *space, struct frame_registers *frame, bool *found)
{
	struct stub_place place;
	bool in_patch = stub_locate(space, frame->pc, &place);
	*found = in_patch && place.offset >= place.step->stub.size &&
		 relocated_find_original(&place.step->moved, place.offset - place.step->stub.size, frame);
	return in_patch || runtime_holds(space, frame->pc) ||
	       (covers(space, frame->pc) && patch_step_by_trampoline(patch_over(space, frame->pc), frame->pc));
}

static int64_t clock_error(const struct thread *thread)
{
	return block_of(thread) ? settings_clock_error(run_of(thread->space->tracee)) : 0;
}

static void begin_thread(struct thread *thread)
{
	thread->engine_state = NEW(struct patch_thread);
}

static void cloned(struct thread *parent, struct thread *child, uint64_t clone_flags)
{
	if (child->space == parent->space)
		directory_note_pointer(parent);
	// It may leave all the calls to its threads, and its counters slow each of its context switches.
	if (clone_flags & CLONE_THREAD && state_of(parent)->has_counters &&
	    block_of(parent)->account.serial != parent->account->serial)
		counters_close_unused(parent);
}

static void started(struct thread *thread)
{
	directory_disown(thread);
	directory_note_pointer(thread);
}

static void let_go(struct thread *thread)
{
	block_recall(thread);
	directory_disown(thread);
}

static void end_thread(struct thread *thread)
{
	block_recall(thread);
	if (arrlen(thread->space->threads) == 1)
		blocks_recall_space(thread);
	free(TAKE(thread->engine_state));
}

static void leave_trampoline(struct thread *thread)
{
	struct patch_thread *state = state_of(thread);
	uint64_t pc = arch_pc(task_regs(thread->task));
	const struct patch_step *step =
		covers(thread->space, pc) ? patch_step_by_trampoline(patch_over(thread->space, pc), pc) : NULL;
	uint64_t jump = pc == state->rewind_from ? state->rewind_to : step ? step->address : 0;
	state->rewind_from = state->rewind_to = 0;
	if (!jump)
		return;
	arch_set_pc(task_change_regs(thread->task), jump);
	meter_expect_extra_work(thread->meter, (struct extra_work){ 1, 1 });
}

static void stopped(struct thread *thread, const struct stop *stop)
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
	    (state_of(thread)->rewind_from || covers(thread->space, arch_pc(task_regs(thread->task)))) &&
	    !task_has_trap_pending(thread->task))
		leave_trampoline(thread);
}

static enum trap_owner claim_trap(struct thread *thread, struct engine_trap *trap)
{
	uint64_t address = arch_trap_address(task_regs(thread->task)), runtime = patches_of(thread->space)->runtime;
	struct stub_place place;
	bool is_request = runtime && address == runtime + (uint64_t)runtime_offsets().request_trap;
	if (!is_request && !(stub_locate(thread->space, address, &place) && place.step->stub.size &&
			     place.offset == place.step->stub.trap))
		return OWNER_UNKNOWN;
	if (!thread_has_trapped(thread, &trap->has_merged))
		return OWNER_PROGRAM;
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

static bool takes_hit(struct thread *thread, struct breakpoint *breakpoint, const struct engine_trap *trap)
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
			  !covers(thread->space, breakpoint->insn.address);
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

static uint64_t pass(struct thread *thread, struct breakpoint *breakpoint,
		     const struct engine_trap *trap __attribute__((unused)), bool has_crossed)
{
	struct stub_place place;
	// A thread that traps may have come upon a new stack.
	if (!tables_publish_stacks(thread))
		tracee_lose_records(thread->space->tracee);
	uint64_t stub = block_of(thread) && !has_crossed ? patches_stub(thread->space, breakpoint->insn.address) : 0;
	uint64_t pc = stub ? stub : moved_to(thread->space, breakpoint->insn.address);
	if (!pc || !stub_locate(thread->space, pc, &place))
		return 0;
	// It has not come by the jump, and may not go through the stub.
	bool has_stub_ahead = stub || (block_of(thread) && !place.step->stub.size && place.step->before.instructions);
	meter_expect_extra_work(thread->meter,
				has_stub_ahead ? extra_work_plus((struct extra_work){ 0 }, -1, place.step->before)
					       : place.step->after);
	return pc;
}

static bool own_fault(struct thread *thread, int signal)
{
	uint64_t pc = arch_pc(task_regs(thread->task));
	struct stub_place place;
	siginfo_t info;
	bool in_stub = stub_locate(thread->space, pc, &place) && place.offset < place.step->stub.size;
	if ((signal != SIGSEGV && signal != SIGBUS && signal != SIGILL && signal != SIGFPE) ||
	    (!in_stub && !runtime_has_stack(thread, arch_sp(task_regs(thread->task)))) ||
	    !task_signal_info(thread->task, &info) || info.si_code <= 0)
		return false;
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

static enum resume choose_code(struct thread *thread)
{
	if (patches_of(thread->space)->by_code && !thread->entering_handler && !thread->resume_at)
		leave_stale_code(thread);
	return RESUME_RUN;
}

const struct engine_ops patch_engine = {
	.name = "patch",
	.moves_code = true,
	.create = create,
	.destroy = destroy,
	.summarize = summarize,
	.tick = tick,
	.create_space = create_space,
	.attached = attach_note_stacks,
	.catch_up = catch_up,
	.restore_code = restore_code,
	.unmap = unmap,
	.destroy_space = destroy_space,
	.plant = plant,
	.before_new_site = before_new_site,
	.sites_planted = sites_planted,
	.covers = covers,
	.hides = hides,
	.moved_to = moved_to,
	.list_jumps_to = list_jumps_to,
	.unloaded = unloaded,
	.locate_frame = locate_frame,
	.begin_thread = begin_thread,
	.cloned = cloned,
	.started = started,
	.clock_error = clock_error,
	.let_go = let_go,
	.end_thread = end_thread,
	.stopped = stopped,
	.claim_trap = claim_trap,
	.serve = request_serve,
	.takes_hit = takes_hit,
	.pass = pass,
	.own_fault = own_fault,
	.leave = leave_for_original,
	.handler_entered = block_note_handler,
	.choose_code = choose_code,
	.before_resume = block_publish,
};
