#include "patch/engine.h"

#include "base/text.h"
#include "patch/directory.h"
#include "patch/drain.h"
#include "patch/patches.h"
#include "patch/ring.h"
#include "patch/stubs.h"
#include "tracee/breakpoints.h"
#include "tracee/stacks.h"

#include <linux/sched.h>

static void destroy(struct tracee *tracee)
{
	recorder_release(recorder_of(tracee));
	free(TAKE(tracee->engine_state));
}

static bool create(struct tracee *tracee)
{
	const struct tracee_options *options = &tracee->options;
	if (tracee->whole_run)
		return false;
	struct recorder *recorder = tracee->engine_state = NEW(struct recorder);
	recorder_init(recorder, options->plan, options->pass);
	if (options->process_scope && !recorder->refusal)
		recorder->refusal = text_copy("other threads' counters can be read only at a stop");
	if (!recorder->refusal)
		return true;
	SCOPED(free) char *text = text_format("all: %s", recorder->refusal);
	options->on_trap(options->context, text);
	destroy(tracee);
	return false;
}

static void summarize(const struct tracee *tracee, struct engine_summary *summary)
{
	summary->doubtful_faults = recorder_of(tracee)->doubtful_faults;
	summary->stub = recorder_of(tracee)->stub_nanoseconds;
}

static struct address_pair *copy_pairs(const struct address_pair *map)
{
	struct address_pair *copy = NULL;
	for (ptrdiff_t i = 0; i < hmlen(map); i++)
		hmput(copy, map[i].key, map[i].value);
	return copy;
}

static void create_space(struct address_space *space, const struct address_space *parent)
{
	struct patch_space *own = space->engine_state = NEW(struct patch_space);
	if (!parent)
		return;
	own->has_directory = patches_of(parent)->has_directory;
	FOR_EACH(entry, patches_of(parent)->patches)
		arrput(own->patches, patch_entry_for(entry->patch));
	own->patched_bytes = copy_pairs(patches_of(parent)->patched_bytes);
	own->stacked_addresses = copy_pairs(patches_of(parent)->stacked_addresses);
	// A handler that forks returns in both processes.
	FOR_EACH(replay, parent->replays)
		hmput(own->stacked_addresses, replay->address, 0);
}

static void destroy_space(struct address_space *space)
{
	struct patch_space *own = patches_of(space);
	hmfree(own->patched_bytes);
	hmfree(own->stacked_addresses);
	FOR_EACH(entry, own->patches)
		free(entry->patch);
	arrfree(own->patches);
	arrfree(own->ring_places);
	free(own);
}

// A signal handler that is running may return to any of these.
static void note_code_addresses(struct thread *thread)
{
	enum { CHUNK = 4096, MOST_CHUNKS = 64 };
	uint64_t words[CHUNK / sizeof(uint64_t)], start = arch_sp(task_regs(thread->task)) & -(uint64_t)CHUNK;
	for (uint64_t chunk = 0;
	     chunk < MOST_CHUNKS && task_read(thread->task, start + chunk * CHUNK, words, sizeof words); chunk++)
		for (size_t i = 0; i < COUNT_OF(words); i++)
			if (words[i] && space_module_at(thread->space, words[i]))
				hmput(patches_of(thread->space)->stacked_addresses, words[i], 0);
}

static void restore_code(struct thread *thread)
{
	FOR_EACH(entry, patches_of(thread->space)->patches)
		patch_suspend(thread, entry->patch);
}

static void unmap(struct thread *thread)
{
	patches_restore_trampolines(thread);
	rings_unmap(thread);
}

static struct breakpoint *plant(struct thread *thread, uint64_t address)
{
	struct patch *patch = patch_over(thread->space, address);
	const struct patch_step *step = patch_step_at(patch, address);
	if (patch && !step)
		return NULL;
	if (step && !step->stub.size)
		patch_discard(thread, patch);
	struct breakpoint *breakpoint = breakpoint_plant_trap(thread, address);
	if (breakpoint && patch) // Or the next patch would lack a stub for it too.
		breakpoint->pinned = true;
	return breakpoint;
}

static void before_new_site(struct thread *thread, uint64_t address)
{
	patch_discard(thread, patch_over(thread->space, address));
}

static bool covers(struct address_space *space, uint64_t address)
{
	const struct patch *patch = patch_over(space, address);
	return patch && patch->state == PATCH_LIVE;
}

static uint64_t moved_to(struct address_space *space, uint64_t address)
{
	return stub_address(space, address, true);
}

static void unloaded(struct address_space *space, struct span span)
{
	patches_forget(space, span);
	drain_forget_returns(space, span);
}

static bool locate_frame(struct address_space *space, struct frame_registers *frame, bool *found)
{
	struct stub_place place;
	const struct patch *patch = patch_over(space, frame->pc);
	bool in_stub = stub_locate(space, frame->pc, &place),
	     at_trampoline = patch && !span_holds(patch->window, frame->pc);
	*found = in_stub && place.offset >= place.step->stub.size &&
		 relocated_find_original(&place.step->moved, place.offset - place.step->stub.size, frame);
	return in_stub || at_trampoline;
}

static void begin_thread(struct thread *thread)
{
	thread->engine_state = NEW(struct ring);
}

static void cloned(struct thread *parent, struct thread *child, uint64_t clone_flags)
{
	if (child->space == parent->space && !(clone_flags & CLONE_SETTLS))
		directory_note_sharing(parent, child);
}

static void end_thread(struct thread *thread)
{
	ring_release(thread);
	free(TAKE(thread->engine_state));
}

static void stopped(struct thread *thread, const struct stop *stop)
{
	struct extra_work unrecorded =
		stop->kind == STOP_GONE ? (struct extra_work){ 0 } : stub_work_at_stop(thread, stop);
	drain(thread);
	meter_expect_extra_work(thread->meter, unrecorded);
}

static enum trap_owner claim_trap(struct thread *thread, struct engine_trap *trap)
{
	struct stub_place place;
	if (!stub_locate(thread->space, arch_trap_address(task_regs(thread->task)), &place) || !place.step->stub.size ||
	    !arch_is_stub_trap(&place.step->stub, place.offset))
		return OWNER_UNKNOWN;
	if (!thread_has_trapped(thread, &trap->has_merged))
		return OWNER_PROGRAM;
	trap->breakpoint = breakpoint_at(thread->space, place.step->address);
	trap->is_recorded = stub_leave(thread, place);
	return OWNER_ENGINE;
}

// Patches the site and gives the thread a ring, if that can be done. Returns the stub to go on at, or 0.
static uint64_t hand_over_to_stub(struct thread *thread, struct breakpoint *breakpoint)
{
	struct address_space *space = thread->space;
	if (breakpoint->hooks || (!breakpoint->site && !(breakpoint->pinned && account_has_open(thread->account))))
		return 0;
	bool has_ring = ring_ensure(thread),
	     on_own_stack = has_ring && !stack_position(thread, task_regs(thread->task)).stack;
	if (on_own_stack)
		patch_breakpoint(thread, breakpoint);
	const char *reason = ring_of(thread)->refusal	 ? ring_of(thread)->refusal
			     : has_ring && !on_own_stack ? "it runs on a coroutine's stack"
							 : breakpoint->why_it_traps;
	if (reason)
		breakpoint_note_trap(thread, breakpoint, reason);
	ring_of(thread)->follows_stop =
		on_own_stack && drain_can_record(thread) && stub_address(space, breakpoint->insn.address, false);
	return ring_of(thread)->follows_stop ? stub_address(space, breakpoint->insn.address, false) : 0;
}

// The crossing is in the account. Running the stub again tells exactly when the thread went on.
static uint64_t pass_recorded(struct thread *thread, struct breakpoint *breakpoint)
{
	struct ring *ring = ring_of(thread);
	struct breakpoint *learned = breakpoint_at(thread->space, ring->learned);
	if (learned && !thread->space->releasing)
		patch_breakpoint(thread, learned);
	if (ring->was_full)
		ring_grow(thread, RING_SIZE);
	ring->learned = 0;
	uint64_t stub = stub_address(thread->space, breakpoint->insn.address, false);
	ring->repeats = ring->follows_stop = stub && !ring->lacks_return && !ring->refusal &&
					     directory_leads_to_ring(thread) && drain_can_record(thread);
	return ring->repeats ? stub : breakpoint_way_past(thread, breakpoint);
}

static uint64_t take_hit(struct thread *thread, struct breakpoint *breakpoint, const struct engine_trap *trap)
{
	if (trap && trap->is_recorded)
		return pass_recorded(thread, breakpoint);
	// A stub that has just refused to record is sent back to only if the thread has had no ring until now.
	bool had_ring = ring_of(thread)->is_ready && directory_leads_to_ring(thread);
	uint64_t pc = hand_over_to_stub(thread, breakpoint);
	if (pc && !(trap && had_ring))
		return pc;
	ring_of(thread)->follows_stop = false;
	return 0;
}

// The handler of a fault may skip the instruction, and so resume in the middle of a jump.
static void before_signal(struct thread *thread, int signal)
{
	struct patch *patch = patch_over(thread->space, arch_pc(task_regs(thread->task)));
	if (patch && (signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE))
		patch_suspend(thread, patch);
}

static void before_resume(struct thread *thread)
{
	drain_prepare(thread);
	meter_expect_extra_work(thread->meter, stub_work_at_resume(thread));
}

const struct engine_ops patch_engine = {
	.name = "patch",
	.moves_code = true,
	.create = create,
	.destroy = destroy,
	.summarize = summarize,
	.create_space = create_space,
	.attached = note_code_addresses,
	.catch_up = patches_undo_since,
	.restore_code = restore_code,
	.unmap = unmap,
	.destroy_space = destroy_space,
	.plant = plant,
	.before_new_site = before_new_site,
	.covers = covers,
	.moved_to = moved_to,
	.unloaded = unloaded,
	.locate_frame = locate_frame,
	.begin_thread = begin_thread,
	.cloned = cloned,
	.started = directory_disown,
	.let_go = directory_disown,
	.end_thread = end_thread,
	.stopped = stopped,
	.claim_trap = claim_trap,
	.take_hit = take_hit,
	.own_fault = stubs_own_fault,
	.leave = stubs_leave,
	.before_signal = before_signal,
	.before_resume = before_resume,
};
