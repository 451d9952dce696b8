#include "patch/engine.h"

#include "patch/attach.h"
#include "patch/blocks.h"
#include "patch/calibrate.h"
#include "patch/calls.h"
#include "patch/counters.h"
#include "patch/directory.h"
#include "patch/leave.h"
#include "patch/patched_code.h"
#include "patch/requests.h"
#include "patch/settings.h"
#include "patch/spaces.h"
#include "patch/stops.h"

#include <linux/sched.h>

static void destroy(struct tracee *tracee)
{
	shared_unmap(NULL, &run_of(tracee)->run_counts);
	arrfree(run_of(tracee)->groups);
	strings_free(run_of(tracee)->refusals);
	free(TAKE(tracee->engine_state));
}

static char *set_up(struct tracee *tracee, struct patch_run *run)
{
	char *refusal = settings_choose(run, tracee);
	if (refusal)
		return refusal;
	if (run->groups && (refusal = calibrate_with_counters(run, tracee)))
		return refusal;
	run->run_counts.size = account_run_counts_size(tracee->options.account);
	if (!shared_create(&run->run_counts))
		return text_copy("memory could not be shared with the program");
	account_place_run_counts(tracee->options.account, run->run_counts.memory);
	if (run->core.access != ACCESS_DIRECT)
		account_read_on_demand(tracee->options.account);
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
	tracee->lacks_user_reads = run_of(tracee)->core.access == ACCESS_STOP;
	SCOPED(free) char *text = text_format("all: %s", refusal);
	tracee->options.on_trap(tracee->options.context, text);
	destroy(tracee);
	return false;
}

static void summarize(const struct tracee *tracee, struct engine_summary *summary)
{
	const struct patch_run *run = run_of(tracee);
	const struct run_counts *counts = (const struct run_counts *)run->run_counts.memory;
	summary->doubtful_faults = run->doubtful_faults;
	summary->stub = run->crossing_cost;
	summary->access = run->core.access;
	summary->has_uneven_work = run->has_uneven_work;
	summary->read = run->core.access == ACCESS_DIRECT || !counts->read_calls
				? run->read_cost
				: (double)counts->read_time / (double)counts->read_calls;
}

static void tick(struct thread *thread, uint64_t now __attribute__((unused)))
{
	calls_drain(thread);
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

const struct engine_ops patch_engine = {
	.name = "patch",
	.moves_code = true,
	.create = create,
	.destroy = destroy,
	.summarize = summarize,
	.tick = tick,
	.create_space = patch_space_create,
	.attached = attach_note_stacks,
	.catch_up = patch_space_catch_up,
	.restore_code = patch_space_restore_code,
	.unmap = patch_space_unmap,
	.destroy_space = patch_space_destroy,
	.plant = patched_plant,
	.before_new_site = patched_before_new_site,
	.sites_planted = patched_sites_planted,
	.covers = patched_covers,
	.hides = patched_hides,
	.moved_to = patched_moved_to,
	.list_jumps_to = patched_list_jumps_to,
	.unloaded = patched_unloaded,
	.locate_frame = patched_locate_frame,
	.begin_thread = begin_thread,
	.cloned = cloned,
	.started = started,
	.clock_error = clock_error,
	.let_go = let_go,
	.end_thread = end_thread,
	.stopped = stops_begin,
	.claim_trap = stops_claim_trap,
	.serve = request_serve,
	.takes_hit = stops_take_hit,
	.pass = stops_pass,
	.own_fault = stops_own_fault,
	.leave = leave_for_original,
	.handler_entered = block_note_handler,
	.choose_code = stops_choose_code,
	.before_resume = block_publish,
};
