#include "count/translation.h"

#include "base/clock.h"
#include "count/banks.h"
#include "count/block_counts.h"
#include "count/crossing_log.h"
#include "count/source.h"
#include "trace/dispatch.h"
#include "tracee/breakpoints.h"
#include "tracee/inject.h"

#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/syscall.h>

// Two stops cost about as much as running this long in translated code does.
enum { QUICK_RETURN_NANOSECONDS = 100 * 1000, QUICK_RETURNS_TO_LINGER = 2, WATCH_NANOSECONDS = 10 * 1000 * 1000 };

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
	static const struct bank blank;
	struct translation *translation = translation_of(thread);
	struct regs *regs = task_change_regs(thread->task);
	const struct bank *bank = banks_find(&translation->banks, arch_block_pointer(regs));
	uint64_t steps = arch_leave_fragment(place, bank ? bank : &blank, regs);
	if (fragment)
		banks_add_unfinished(thread, fragment, place, steps);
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
		banks_add_unfinished(thread, fragment, &place, 0);
	}
	// The kernel may restart a system call, and a trap that has been taken is still to be reported.
	if (stop->kind == STOP_EXITING ||
	    (!place.in_syscall && (stop->kind == STOP_SIGNAL || !task_has_trap_pending(thread->task))))
		leave_place(thread, fragment, &place);
}

static void watch_lingering(struct translation *translation, uint64_t now)
{
	if (!translation->lingers || now < translation->watched_since + WATCH_NANOSECONDS)
		return;
	translation->lingers = translation->crossings * QUICK_RETURN_NANOSECONDS > now - translation->watched_since;
	translation->watched_since = now;
	translation->crossings = translation->quick_returns = 0;
	if (!translation->lingers)
		banks_forget_transitions(&translation->banks);
}

static void count_in_place(struct thread *thread, const struct insn *insn, uint64_t work[WORK_COUNT])
{
	const struct loaded *loaded = space_module_at(thread->space, insn->address);
	struct fragment fragment = { .address = insn->address,
				     .binary = loaded ? loaded->module.binary : NULL,
				     .bias = loaded ? loaded->module.bias : 0,
				     .jit = loaded ? NULL : source_jit_code(thread),
				     .bytes = (uint8_t *)insn->bytes,
				     .size = insn->size };
	block_counts_add(thread->space->tracee->options.block_counts, thread_open_regions(thread).regions, &fragment,
			 (struct fragment_path){ .length = 1 }, 1, work);
}

void translation_count_return(struct thread *thread, const struct insn *insn)
{
	count_in_place(thread, insn, (uint64_t[WORK_COUNT]){ 0 });
}

static void count_step(struct thread *thread)
{
	uint64_t work[WORK_COUNT] = { [WORK_INSTRUCTIONS] = !translation_of(thread)->stepped.size };
	if (translation_of(thread)->stepped.size)
		count_in_place(thread, &translation_of(thread)->stepped, work);
	meter_add_work(thread->meter, work);
	translation_of(thread)->trap = TRAP_UNTRANSLATED;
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
	translation->trap_has_merged = translation->is_stepping = false;
	if (cache && stop->kind == STOP_EXITING && ends_process(thread))
		source_check(thread);
	if (!translation->banks.shared.memory)
		return;
	crossing_log_drain(thread);
	watch_lingering(translation, stop->time);
	if (stop->kind == STOP_GONE || stop->kind == STOP_EXEC)
		return;
	if (cache_holds(cache, arch_pc(task_regs(thread->task)))) {
		stop_inside(thread, stop);
	} else if (was_stepping && stop->kind == STOP_SIGNAL && stop->signal == SIGTRAP && is_own_step(thread)) {
		count_step(thread);
	} else {
		translation->is_stepping =
			was_stepping && stop->kind != STOP_SIGNAL && task_has_trap_pending(thread->task);
	}
	translation->crossings += translation->trap == TRAP_PROBE;
}

// If the instruction was the program's own, it faults again, and that fault is delivered.
bool translation_own_fault(struct thread *thread, int signal)
{
	struct translation *translation = translation_of(thread);
	uint8_t bytes[INSN_MAX_SIZE];
	struct insn insn;
	siginfo_t info;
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
	struct bank_set *set = &translation_of(thread)->banks;
	uint64_t pointer = arch_block_pointer(task_regs(thread->task));
	if (pointer && !banks_holds(set, pointer))
		return "the program uses the gs base itself";
	if (!pointer && dispatch_is_on(thread->task))
		return uses_dispatch;
	if (set->shared.memory)
		return NULL;
	if (!translator->cache && task_may_have_shadow_stack(thread->task))
		return "the program has a shadow stack";
	translator->code.size = CACHE_SIZE;
	if (!translator->cache && shared_map_aside(thread, &translator->code, SHM_RDONLY | SHM_EXEC))
		translator->cache = cache_create(translator->code.memory, translator->code.address,
						 !thread->space->tracee->whole_run);
	if (translator->cache && banks_open(thread))
		return NULL;
	if (task_memory_is_forbidden(thread->task))
		return "the program is undumpable; run perforate as root";
	if (!task_shares_namespace(thread->task, "ipc"))
		return "the program is in another IPC namespace, so no memory can be shared with it; run perforate "
		       "inside that";
	return thread_may_inject(thread) ? "memory could not be shared with the program; see ulimit -v"
					 : "the program has a seccomp filter";
}

// What cannot be translated is run in place, and most often faults there.
static const char *step_in_place(struct thread *thread, uint64_t pc)
{
	struct insn *insn = &translation_of(thread)->stepped;
	const struct breakpoint *breakpoint = breakpoint_at(thread->space, pc);
	if (cache_is_full(translator_of(thread->space)->cache))
		return "the program ran more code than there is room to translate";
	if (!source_decode(thread, pc, pc + INSN_MAX_SIZE, insn))
		insn->size = 0;
	else if (source_begins_sequence(thread, insn))
		return "the program has restartable sequences (rseq), which must run in place";
	else if (arch_uses_block_pointer(insn))
		return "the program uses the gs base itself";
	translation_of(thread)->is_stepping = !breakpoint || !breakpoint->planted;
	return translation_of(thread)->is_stepping ? NULL : "an instruction could not be translated";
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
		return step_in_place(thread, pc);
	if (translation->trap == TRAP_UNLISTED)
		cache_list(cache, fragment);
	size_t offset = translation->past_probe == pc ? fragment->body : fragment->entry;
	if (restarts || (translation->past_check == pc && fragment->syscall))
		offset = restarts ? fragment->past_syscall : fragment->syscall;
	arch_set_pc(regs, cache_address(cache, fragment, offset));
	arch_set_block_pointer(regs, banks_choose(thread));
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
	thread->space->tracee->wants_ticks |= translation->lingers;
	mappings_free(TAKE(translator_of(thread->space)->mappings)); // Its system calls have not been seen.
}

static void run_original(struct thread *thread)
{
	struct translation *translation = translation_of(thread);
	struct breakpoint *passed = breakpoint_at(thread->space, translation->past_probe);
	if (passed)
		arch_set_pc(task_change_regs(thread->task), breakpoint_way_past(thread, passed));
	if (banks_holds(&translation->banks, arch_block_pointer(task_regs(thread->task)))) {
		arch_set_block_pointer(task_change_regs(thread->task), 0);
		translation->left_at = clock_now();
	}
	translation->lingers = false;
	translation->sigreturn = SIGRETURN_NONE;
}

static bool is_wanted(const struct thread *thread)
{
	const struct translation *translation = translation_of(thread);
	const struct address_space *space = thread->space;
	return !translation->has_given_up && !thread->is_dying && !space->releasing &&
	       space != space->tracee->attaching && !thread->is_new &&
	       (translation->lingers || !thread_open_regions(thread).is_empty);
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

void translation_resume(struct thread *thread)
{
	struct translation *translation = translation_of(thread);
	struct address_space *space = thread->space;
	bool wanted = is_wanted(thread);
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
	if (translation->banks.shared.memory)
		crossing_log_prepare(thread);
	translation->past_probe = translation->past_check = 0;
	source_close(translator_of(space));
}

void translation_tick(struct thread *thread, uint64_t now)
{
	const struct translation *translation = translation_of(thread);
	if (translation->lingers && now > translation->watched_since + WATCH_NANOSECONDS)
		task_halt_if_running(thread->task, NULL);
}

void translation_note_clone(struct thread *parent, struct thread *child, uint64_t clone_flags __attribute__((unused)))
{
	const struct code_cache *cache = translator_of(parent->space)->cache;
	const struct fragment *fragment = NULL;
	if (cache_holds(cache, arch_pc(task_regs(parent->task))))
		cache_place(cache, arch_pc(task_regs(parent->task)), &fragment);
	translation_of(child)->has_no_clock = translation_of(parent)->has_no_clock;
	translation_of(child)->child_start = fragment ? fragment->address + fragment->size : 0;
}

void translation_start_child(struct thread *thread)
{
	static const struct bank blank;
	struct fragment_place place = { .pc = translation_of(thread)->child_start, .in_syscall = true };
	if (!place.pc)
		return;
	arch_leave_fragment(&place, &blank, task_change_regs(thread->task));
	arch_set_block_pointer(task_change_regs(thread->task), 0);
}

void translation_unmap(struct thread *thread)
{
	struct translator *translator = translator_of(thread->space);
	source_check(thread);
	banks_close(thread);
	FOR_EACH(set, translator->spare)
		shared_unmap(thread, &set->shared);
	shared_unmap(thread, &translator->code);
	translator_release(translator);
}

void translator_release(struct translator *translator)
{
	FOR_EACH(set, translator->spare)
		banks_release(set);
	arrfree(translator->spare);
	arrfree(translator->rewritten);
	cache_destroy(translator->cache);
	shared_unmap(NULL, &translator->code);
	mappings_free(translator->mappings);
	source_close(translator);
	*translator = (struct translator){ .jit = translator->jit };
}
