#include "count/engine.h"

#include "count/attendance.h"
#include "count/in_place.h"
#include "count/preemption.h"
#include "count/requests.h"
#include "count/source.h"
#include "count/spare_caches.h"
#include "count/trace.h"
#include "count/translation.h"
#include "count/workers.h"
#include "tracee/breakpoints.h"

static bool create(struct tracee *tracee)
{
	struct count_engine *engine = tracee->engine_state = NEW(struct count_engine);
	// A record does not have the stack that a slow call is unwound from.
	engine->records_crossings = !tracee->whole_run && !tracee->options.streams_calls && arch_has_stubs() &&
				    !account_settings(tracee->options.account)->details.slowest;
	engine->simulates = tracee->options.caches.line;
	tracee->options.block_counts->paths.caches = tracee->options.caches;
	FOR_EACH(event, tracee->options.plan->list->events)
		engine->records_crossings &= event->source == SOURCE_TRANSLATION;
	return true;
}

static void destroy(struct tracee *tracee)
{
	spare_caches_release(tracee->engine_state);
	workers_release(tracee->engine_state);
	attendance_release(&((struct count_engine *)tracee->engine_state)->attendance);
	free(tracee->engine_state);
}

static void summarize(const struct tracee *tracee, struct engine_summary *summary)
{
	summary->code_changed = ((const struct count_engine *)tracee->engine_state)->saw_changed_code;
}

static void create_space(struct address_space *space, const struct address_space *parent)
{
	struct translator *translator = space->engine_state = NEW(struct translator);
	translator->rewritten = parent ? COPY_OF(translator_of(parent)->rewritten) : NULL;
}

static void destroy_space(struct address_space *space)
{
	const struct jit_code *jit = translator_of(space)->jit;
	SCOPED(free) char *problem = jit ? jit_code_problem(jit) : NULL;
	if (problem)
		tracee_problem(space->tracee, "%s", problem);
	spare_caches_give(space);
	translator_release(translator_of(space));
	free(space->engine_state);
}

static void forget_instruction(struct thread *thread, uint64_t address)
{
	source_forget(thread->space, (struct span){ address, address + 1 });
}

static struct breakpoint *plant(struct thread *thread, uint64_t address)
{
	bool is_new = !breakpoint_at(thread->space, address);
	struct breakpoint *breakpoint = breakpoint_plant_trap(thread, address);
	if (is_new && breakpoint_at(thread->space, address))
		forget_instruction(thread, address);
	return breakpoint;
}

static void before_new_site(struct thread *thread, const struct site *site __attribute__((unused)), uint64_t address)
{
	forget_instruction(thread, address);
}

static void begin_thread(struct thread *thread)
{
	thread->engine_state = NEW(struct translation);
	replay_init(&translation_of(thread)->replay, thread->space->tracee->options.block_counts);
}

static void end_thread(struct thread *thread)
{
	struct jit_code *jit = translator_of(thread->space)->jit;
	if (jit)
		jit_code_catch_up(jit, thread->task->tid);
	attendance_forget(thread);
	workers_forget(thread);
	trace_close(thread);
	replay_finish(&translation_of(thread)->replay);
	free(TAKE(thread->engine_state));
}

static enum trap_owner claim_trap(struct thread *thread, struct engine_trap *trap)
{
	const struct translation *translation = translation_of(thread);
	if (!translation->trap)
		return thread->moved_from ? OWNER_PROGRAM : OWNER_UNKNOWN;
	if (translation->trap == TRAP_PROBE)
		trap->breakpoint = breakpoint_at(thread->space, arch_pc(task_regs(thread->task)));
	trap->has_merged = translation->trap_has_merged;
	trap->is_at_syscall = translation->trap == TRAP_SYSCALL;
	if (trap->is_at_syscall)
		translation_note_syscall(thread);
	return OWNER_ENGINE;
}

static bool takes_hit(struct thread *thread, struct breakpoint *breakpoint __attribute__((unused)),
		      const struct engine_trap *trap __attribute__((unused)))
{
	trace_drain_others(thread);
	return false;
}

static void handler_entered(struct thread *thread)
{
	translation_of(thread)->has_entered_handler = true;
}

static uint64_t pass(struct thread *thread, struct breakpoint *breakpoint, const struct engine_trap *trap,
		     bool has_crossed __attribute__((unused)))
{
	if (breakpoint->site && !source_can_record_results(breakpoint->site))
		count_engine_of(thread)->records_crossings = false;
	if (trap)
		translation_learn(thread, breakpoint);
	return translation_of(thread)->past_probe = breakpoint->insn.address;
}

static bool leave(struct thread *thread, int signal __attribute__((unused)))
{
	return translation_leave(thread);
}

static enum resume choose_code(struct thread *thread)
{
	const struct translation *translation = translation_of(thread);
	translation_resume(thread);
	return translation->is_stepping					  ? RESUME_STEP
	       : translation->sigreturn || translation->defers_preemption ? RESUME_TO_SYSCALL
									  : RESUME_RUN;
}

const struct engine_ops count_engine = {
	.name = "count",
	.create = create,
	.destroy = destroy,
	.summarize = summarize,
	.attend = requests_attend,
	.create_space = create_space,
	.unmap = translation_unmap,
	.destroy_space = destroy_space,
	.plant = plant,
	.before_new_site = before_new_site,
	.before_syscall = source_note_syscall,
	.before_unload = source_check,
	.unloaded = source_note_unloaded,
	.begin_thread = begin_thread,
	.cloned = translation_note_clone,
	.started = translation_start_child,
	.let_go = translation_resume,
	.end_thread = end_thread,
	.absorbs = requests_absorb,
	.stopped = translation_stopped,
	.claim_trap = claim_trap,
	.takes_hit = takes_hit,
	.count_return = in_place_count_return,
	.pass = pass,
	.own_fault = translation_own_fault,
	.defers = preemption_defers,
	.leave = leave,
	.handler_entered = handler_entered,
	.choose_code = choose_code,
};
