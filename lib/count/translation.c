#include "count/translation.h"

#include "base/clock.h"
#include "count/attendance.h"
#include "count/in_place.h"
#include "count/preemption.h"
#include "count/routes.h"
#include "count/source.h"
#include "count/spare_caches.h"
#include "count/stopped_calls.h"
#include "count/trace.h"
#include "simulate/simulator.h"
#include "trace/dispatch.h"
#include "tracee/actions.h"
#include "tracee/breakpoints.h"
#include "tracee/inject.h"
#include "tracee/stacks.h"

#include <linux/sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

// Two stops cost about as much as running this long in translated code does.
enum { QUICK_RETURN_NANOSECONDS = 100 * 1000, QUICK_RETURNS_TO_LINGER = 2, WATCH_NANOSECONDS = 10 * 1000 * 1000 };
enum { PROBE_TRAPS_TO_STOP_WATCHING = 16 };

static const char uses_dispatch[] = "the program uses syscall user dispatch, so its system calls must run in place";

static void give_up(struct thread *thread, const char *reason)
{
	translation_of(thread)->has_given_up = true;
	if (!task_is_stopped(thread->task))
		return;
	meter_lose_work(thread->meter);
	tracee_problem(thread->space->tracee, "some instructions were not counted: %s", reason);
}

static void leave_place(struct thread *thread, const struct fragment *fragment, const struct fragment_place *place)
{
	struct translation *translation = translation_of(thread);
	struct regs *regs = task_change_regs(thread->task);
	const struct thread_block *block = trace_block(&translation->trace);
	trace_check_end(thread, arch_trace_pointer(place, block, regs));
	uint64_t steps = arch_leave_fragment(place, block, regs);
	if (fragment && translation->sigreturn != SIGRETURN_INSIDE)
		trace_add_unfinished(thread, fragment, place, regs, steps);
	if (fragment && (place->trap == TRAP_PROBE || place->crossed))
		replay_arrive(&translation->replay, fragment->piece->first_path);
	translation->is_inside = false;
	translation->past_probe = place->crossed ? arch_pc(regs) : 0;
	translation->sigreturn = SIGRETURN_NONE;
}

bool translation_leave(struct thread *thread)
{
	const struct code_cache *cache = translator_of(thread->space)->cache;
	const struct fragment *fragment;
	uint64_t pc = arch_pc(task_regs(thread->task));
	if (cache_holds(cache, pc)) {
		struct fragment_place place = cache_place(cache, pc, &fragment);
		leave_place(thread, fragment, &place);
	}
	const struct breakpoint *crossed = breakpoint_at(thread->space, translation_of(thread)->past_probe);
	translation_of(thread)->past_probe = translation_of(thread)->past_check = 0;
	return crossed && crossed->site;
}

static bool is_own_step(struct thread *thread)
{
	siginfo_t info;
	bool *has_merged = &translation_of(thread)->trap_has_merged;
	if (thread_has_trapped(thread, has_merged))
		return *has_merged;
	return task_signal_info(thread->task, &info) && (info.si_code == TRAP_TRACE || info.si_code == TRAP_BRKPT);
}

// Its steps would never get past the code that was added. A step of that code is not the program's to see.
static void notice_self_stepping(struct thread *thread, const struct fragment_place *before,
				 const struct fragment_place *after)
{
	siginfo_t info;
	if (!task_signal_info(thread->task, &info) || info.si_code != TRAP_TRACE)
		return;
	give_up(thread, "the program single-steps itself");
	if (before->path.length == after->path.length)
		translation_of(thread)->trap = TRAP_UNTRANSLATED;
}

static void stop_inside(struct thread *thread, const struct stop *stop)
{
	struct translation *translation = translation_of(thread);
	const struct code_cache *cache = translator_of(thread->space)->cache;
	const struct regs *regs = task_regs(thread->task);
	const struct fragment *fragment;
	bool may_be_trap = stop->kind == STOP_SIGNAL && stop->signal == SIGTRAP;
	struct fragment_place place =
		cache_place(cache, may_be_trap ? arch_trap_address(regs) : arch_pc(regs), &fragment);
	thread->moved_from = arch_pc(regs);
	if (may_be_trap && place.trap && thread_has_trapped(thread, &translation->trap_has_merged)) {
		translation->trap = place.trap;
	} else if (may_be_trap) {
		struct fragment_place before = place;
		place = cache_place(cache, arch_pc(regs), &fragment);
		notice_self_stepping(thread, &before, &place);
	}
	if (place.in_syscall && translation->sigreturn == SIGRETURN_BEFORE) {
		translation->sigreturn = SIGRETURN_INSIDE;
		translation->sigreturn_sp = arch_sp(regs);
		trace_add_unfinished(thread, fragment, &place, regs, 0);
	}
	if (place.reads_argument && stop->kind == STOP_SIGNAL)
		translation->faulted_before_syscall = true;
	// The kernel may restart a system call, and a trap that has been taken is still to be reported.
	if (stop->kind == STOP_EXITING ||
	    (!place.in_syscall && (stop->kind == STOP_SIGNAL || !task_has_trap_pending(thread->task))))
		leave_place(thread, fragment, &place);
}

void translation_watch_lingering(struct translation *translation, uint64_t now)
{
	if (!translation->lingers || now < translation->watched_since + WATCH_NANOSECONDS)
		return;
	translation->lingers = translation->crossings * QUICK_RETURN_NANOSECONDS > now - translation->watched_since;
	translation->watched_since = now;
	translation->crossings = translation->quick_returns = 0;
}

static bool ends_process(struct thread *thread)
{
	return arrlen(thread->space->threads) == 1 || thread->task->tid == thread->task->pid ||
	       arch_syscall_in_progress(task_regs(thread->task)) == SYS_exit_group;
}

void translation_stopped(struct thread *thread, const struct stop *stop)
{
	struct translation *translation = translation_of(thread);
	const struct code_cache *cache = translator_of(thread->space)->cache;
	bool was_stepping = translation->is_stepping;
	translation->trap = TRAP_NONE;
	translation->trap_has_merged = translation->faulted_before_syscall = translation->is_stepping = false;
	preemption_allow(thread);
	if (cache && stop->kind == STOP_EXITING && ends_process(thread))
		source_check(thread);
	if (!translation->trace.shared.memory)
		return;
	trace_drain(thread);
	translation_watch_lingering(translation, stop->time);
	if (stop->kind == STOP_GONE || stop->kind == STOP_EXEC)
		return;
	if (cache_holds(cache, arch_pc(task_regs(thread->task)))) {
		stop_inside(thread, stop);
	} else if (was_stepping && stop->kind == STOP_SIGNAL && stop->signal == SIGTRAP && is_own_step(thread)) {
		in_place_count_step(thread);
	} else {
		translation->is_stepping =
			was_stepping && stop->kind != STOP_SIGNAL && task_has_trap_pending(thread->task);
	}
	translation->crossings += translation->trap == TRAP_PROBE;
	translation->probe_traps += translation->trap == TRAP_PROBE;
}

// If the instruction was the program's own, it faults again, and that fault is delivered.
bool translation_own_fault(struct thread *thread, int signal)
{
	struct translation *translation = translation_of(thread);
	uint8_t bytes[INSN_MAX_SIZE];
	struct insn insn;
	siginfo_t info;
	if (translation->faulted_before_syscall && (signal == SIGSEGV || signal == SIGBUS) &&
	    task_signal_info(thread->task, &info) && info.si_code > 0) {
		actions_repair_after_fault(thread, signal);
		translation->past_check = arch_pc(task_regs(thread->task));
		return true;
	}
	if (signal != SIGSEGV || !translation->may_record || !thread->moved_from ||
	    !task_signal_info(thread->task, &info) || info.si_code != SI_KERNEL ||
	    !task_read(thread->task, thread->moved_from, bytes, sizeof bytes) ||
	    !arch_decode(bytes, sizeof bytes, 0, &insn) || !arch_reads_ticks(&insn))
		return false;
	return translation->has_no_clock = true;
}

void translation_note_syscall(struct thread *thread)
{
	const struct regs *regs = task_regs(thread->task);
	if (arch_syscall_uses_block_pointer(regs))
		give_up(thread, "the program uses the gs base itself");
	int option = arch_syscall_about_to_run(regs) == SYS_prctl ? (int)arch_syscall_argument(regs, 0) : 0;
	if (option == PR_SET_SYSCALL_USER_DISPATCH && arch_syscall_argument(regs, 1) != PR_SYS_DISPATCH_OFF)
		give_up(thread, uses_dispatch);
	translation_of(thread)->has_no_clock |= option == PR_SET_TSC;
	if (arch_syscall_about_to_run(regs) == SYS_rt_sigreturn)
		translation_of(thread)->sigreturn = SIGRETURN_BEFORE;
	if (arch_syscall_about_to_run(regs) == SYS_execve)
		source_check(thread);
	source_note_syscall(thread);
	translation_of(thread)->past_check = arch_pc(regs);
}

static const char *set_up(struct thread *thread)
{
	struct translator *translator = translator_of(thread->space);
	const struct trace *trace = &translation_of(thread)->trace;
	uint64_t pointer = arch_block_pointer(task_regs(thread->task));
	if (pointer && pointer != trace->shared.address)
		return "the program uses the gs base itself";
	if (!pointer && dispatch_is_on(thread->task))
		return uses_dispatch;
	if (trace->shared.memory)
		return NULL;
	if (!translator->cache && task_may_have_shadow_stack(thread->task))
		return "the program has a shadow stack";
	if ((translator->cache || spare_caches_take(thread)) && trace_open(thread))
		return NULL;
	if (task_memory_is_forbidden(thread->task))
		return "the program is undumpable; run perforate as root";
	if (!task_shares_namespace(thread->task, "ipc"))
		return "the program is in another IPC namespace, so no memory can be shared with it; run perforate "
		       "inside that";
	return thread_may_inject(thread) ? "memory could not be shared with the program; see ulimit -v"
					 : "the program has a seccomp filter";
}

// A stop takes as long as translating a dozen fragments, and about a third of those translated ahead ever run.
void translation_look_ahead(struct thread *thread)
{
	enum { FRAGMENTS_PER_STOP = 24 };
	struct translation *translation = translation_of(thread);
	for (int i = 0; !translation->is_heard && i < FRAGMENTS_PER_STOP; i++)
		if (!cache_translate_ahead(translator_of(thread->space)->cache, source_reader(thread)))
			break;
	translation->asked_at = translation->is_heard ? clock_now() : 0;
}

// The search takes a step for each fragment, so it is rarer where there are many, and as the run goes on.
void translation_improve_routes(struct thread *thread)
{
	enum { LEAST_BETWEEN = 4 << 20, MOST_BETWEEN = 512 << 20, BYTES_PER_FRAGMENT = 2048 };
	struct translation *translation = translation_of(thread);
	struct translator *translator = translator_of(thread->space);
	uint64_t between = LEAST_BETWEEN + arrlenu(cache_fragments(translator->cache)) * BYTES_PER_FRAGMENT +
			   LESSER(translator->routed_at / 4, (uint64_t)MOST_BETWEEN);
	if (translator->replayed < translator->routed_at + between)
		return;
	translator->routed_at = translator->replayed;
	translation->is_running = true;
	routes_improve(translator->cache, source_reader(thread), &translation->replay.run->paths);
	translation->is_running = false;
	source_close(translator);
}

// NULL, or why the thread cannot be counted.
static const char *enter(struct thread *thread)
{
	struct translation *translation = translation_of(thread);
	const char *reason = set_up(thread);
	if (reason)
		return reason;
	struct code_cache *cache = translator_of(thread->space)->cache;
	struct regs *regs = task_change_regs(thread->task);
	bool restarts = arch_syscall_may_restart(regs);
	uint64_t pc = arch_pc(regs);
	const struct fragment *fragment =
		cache_fragment_at(cache, source_reader(thread), restarts ? pc - arch.syscall_size : pc);
	if (!fragment || (restarts && !fragment->past_syscall))
		return in_place_step(thread, pc);
	if (translation->trap == TRAP_UNLISTED)
		cache_list(cache, fragment);
	size_t offset = translation->past_probe == pc ? fragment->body : fragment->entry;
	if (restarts || (translation->past_check == pc && fragment->syscall))
		offset = restarts ? fragment->past_syscall : fragment->syscall;
	uint64_t target = cache_address(cache, fragment, offset);
	bool is_at_syscall = fragment->syscall && offset >= fragment->syscall;
	const struct code_piece *piece = fragment->piece;
	if (translation->replay.calls.top)
		stopped_calls_follow_handler(thread, piece->first_path);
	else
		translation->entered_sp = arch_sp(regs);
	stopped_calls_follow_regions(thread, piece);
	trace_block(&translation->trace)->thread_pointer = arch_next_thread_pointer(regs, is_at_syscall);
	arch_set_pc(regs, target);
	arch_enter_fragment(is_at_syscall, trace_restart(thread), trace_block(&translation->trace), regs);
	arch_set_block_pointer(regs, translation->trace.shared.address);
	translation->is_inside = true;
	translation->has_left_handler = translation->sigreturn_sp && !translation->has_entered_handler;
	translation->has_entered_handler = false;
	translation->sigreturn_sp = 0;
	translation_look_ahead(thread);
	translation_improve_routes(thread);
	return NULL;
}

static void note_return_to_translation(struct thread *thread)
{
	struct translation *translation = translation_of(thread);
	uint64_t now = clock_now();
	translation->quick_returns =
		now < translation->left_at + QUICK_RETURN_NANOSECONDS ? translation->quick_returns + 1 : 0;
	translation->lingers = translation->quick_returns >= QUICK_RETURNS_TO_LINGER &&
			       count_engine_of(thread)->records_crossings && !translation->has_no_clock;
	translation->watched_since = now;
	translation->left_at = translation->crossings = 0;
	translation->probe_traps = 0;
	mappings_free(TAKE(translator_of(thread->space)->mappings)); // Its system calls have not been seen.
	pages_distrust(&translator_of(thread->space)->pages);
}

static void run_original(struct thread *thread)
{
	struct translation *translation = translation_of(thread);
	struct breakpoint *passed = breakpoint_at(thread->space, translation->past_probe);
	if (passed)
		arch_set_pc(task_change_regs(thread->task), breakpoint_way_past(thread, passed));
	if (translation->trace.shared.memory &&
	    arch_block_pointer(task_regs(thread->task)) == translation->trace.shared.address) {
		arch_set_block_pointer(task_change_regs(thread->task), 0);
		translation->left_at = clock_now();
	}
	attendance_ignore(thread);
	call_stacks_clear(&translation->replay.calls);
	translation->replay.pending.kind = RECORD_PLAIN;
	translation->lingers = translation->has_entered_handler = translation->has_left_handler = false;
	translation->sigreturn_sp = 0;
	translation->sigreturn = SIGRETURN_NONE;
}

bool translation_is_wanted(const struct thread *thread)
{
	const struct translation *translation = translation_of(thread);
	const struct address_space *space = thread->space;
	return !translation->has_given_up && !thread->is_dying && !space->releasing &&
	       space != space->tracee->attaching && !thread->is_new &&
	       (translation->lingers || count_engine_of(thread)->simulates || !thread_open_regions(thread).is_empty);
}

// A thread that is in a system call is moved only if it is not to come back, as the call would then count twice.
static bool stays_inside(struct thread *thread, bool wanted)
{
	const struct code_cache *cache = translator_of(thread->space)->cache;
	const struct fragment *fragment;
	uint64_t pc = arch_pc(task_regs(thread->task));
	if (!cache_holds(cache, pc))
		return false;
	if (wanted || translation_of(thread)->sigreturn || !cache_place(cache, pc, &fragment).in_syscall)
		return true;
	translation_leave(thread);
	return false;
}

// The probe that may end the outermost call traps, so that the thread can go back to the original code at once. Where
// other probes keep trapping for that, it goes back at its next stop.
static void prepare_block(struct thread *thread)
{
	struct translation *translation = translation_of(thread);
	const struct count_engine *engine = count_engine_of(thread);
	struct thread_block *block = trace_block(&translation->trace);
	bool watches =
		!translation->lingers && !engine->simulates && translation->probe_traps < PROBE_TRAPS_TO_STOP_WATCHING;
	translation->may_record = engine->records_crossings && !translation->has_no_clock &&
				  meter_is_started(thread->meter) && !thread_needs_stops(thread);
	block->watched_sp = !translation->may_record ? 0 : watches ? translation->entered_sp : UINT64_MAX;
	block->negated_signal_mask = -thread->signal_mask;
	translation->resumed_ticks = arch_ticks();
	translation->crossed_at = translation->resumed_at = clock_now();
}

void translation_learn(struct thread *thread, const struct breakpoint *breakpoint)
{
	struct trace *trace = &translation_of(thread)->trace;
	const struct regs *regs = task_regs(thread->task);
	const struct site *site = breakpoint->site;
	bool awaits_return = false;
	for (size_t i = 0; site && i < arrlenu(site->actions); i++)
		awaits_return |= site->actions[i].awaits_return;
	if (awaits_return)
		trace_learn(trace, stack_return_address(thread->task, regs, site->frame,
							stack_frame(thread->task, regs, site->frame)));
	struct position position = thread->space->is_go ? stack_position(thread, regs) : (struct position){ 0 };
	if (thread->own_stack.end) // It may have run on other stacks alone so far.
		stack_ensure_own(thread, arch_sp(regs));
	if (position.is_goroutine && position.stack == arch_goroutine_register(regs))
		trace_learn(trace, position.stack);
}

void translation_resume(struct thread *thread)
{
	struct translation *translation = translation_of(thread);
	struct address_space *space = thread->space;
	bool wanted = translation_is_wanted(thread);
	bool stays = stays_inside(thread, wanted) || thread->entering_handler || translation->is_stepping;
	if (!stays && translation->sigreturn == SIGRETURN_INSIDE)
		translation->sigreturn = SIGRETURN_NONE;
	if (!stays && wanted && translation->left_at)
		note_return_to_translation(thread);
	const char *reason = !stays && wanted ? enter(thread) : NULL;
	if (reason)
		give_up(thread, reason);
	if (!stays && (!wanted || reason))
		run_original(thread);
	if (translation->trace.shared.memory)
		prepare_block(thread);
	preemption_arrange_stop(thread);
	translation->past_probe = translation->past_check = 0;
	source_close(translator_of(space));
}

void translation_note_clone(struct thread *parent, struct thread *child, uint64_t clone_flags)
{
	const struct code_cache *cache = translator_of(parent->space)->cache;
	const struct fragment *fragment = NULL;
	if (cache_holds(cache, arch_pc(task_regs(parent->task))))
		cache_place(cache, arch_pc(task_regs(parent->task)), &fragment);
	translation_of(child)->has_no_clock = translation_of(parent)->has_no_clock;
	translation_of(child)->child_start = fragment ? fragment->address + fragment->piece->size : 0;
	if (count_engine_of(parent)->simulates && !(clone_flags & CLONE_THREAD))
		simulator_copy(translation_of(child)->replay.simulator, translation_of(parent)->replay.simulator);
	if (parent->space->tracee->whole_run && !(clone_flags & CLONE_THREAD))
		call_stacks_copy(&translation_of(child)->replay.calls, &translation_of(parent)->replay.calls);
}

void translation_start_child(struct thread *thread)
{
	struct fragment_place place = { .pc = translation_of(thread)->child_start, .in_syscall = true };
	if (!place.pc)
		return;
	arch_leave_fragment(&place, NULL, task_change_regs(thread->task));
	arch_set_block_pointer(task_change_regs(thread->task), 0);
}

void translation_unmap(struct thread *thread)
{
	struct translator *translator = translator_of(thread->space);
	source_check(thread);
	attendance_forget(thread);
	trace_close(thread);
	FOR_EACH(trace, translator->spare)
		shared_unmap(thread, &trace->shared);
	shared_unmap(thread, &translator->code);
	translator_release(translator);
}

void translator_release(struct translator *translator)
{
	FOR_EACH(trace, translator->spare)
		shared_unmap(NULL, &trace->shared);
	arrfree(translator->spare);
	arrfree(translator->rewritten);
	cache_destroy(translator->cache);
	shared_unmap(NULL, &translator->code);
	mappings_free(translator->mappings);
	pages_release(&translator->pages);
	*translator = (struct translator){ .jit = translator->jit };
}
