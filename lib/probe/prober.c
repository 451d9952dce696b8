#include "probe/prober.h"

#include "base/clock.h"
#include "base/text.h"
#include "probe/copies.h"
#include "probe/loading.h"
#include "probe/release.h"
#include "probe/signals.h"
#include "probe/threads.h"
#include "probe/timeouts.h"
#include "probe/transfers.h"
#include "probe/trap.h"
#include "tracee/actions.h"
#include "tracee/arena.h"
#include "tracee/breakpoints.h"
#include "tracee/inject.h"
#include "tracee/readings.h"
#include "tracee/resumptions.h"

#include <linux/sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

struct prober {
	struct tracee tracee;
	struct stop *gathered; // array: the first stops of a process that is being attached to
	struct error *refusal; // Of the latest, or NULL.
};

struct prober *prober_create(const struct tracee_options *options)
{
	struct prober *prober = NEW(struct prober);
	tracee_init(&prober->tracee, options);
	prober->tracee.rescan = space_rescan;
	return prober;
}

void prober_destroy(struct prober *prober)
{
	if (!prober)
		return;
	tracee_release(&prober->tracee);
	arrfree(prober->gathered);
	error_free(prober->refusal);
	free(prober);
}

struct engine_summary prober_summary(const struct prober *prober)
{
	const struct tracee *tracee = &prober->tracee;
	struct engine_summary summary = { .name = tracee->engine->name,
					  .stop = calibration_stop_cost(tracee->calibration),
					  .stub = NAN,
					  .access = ACCESS_STOP,
					  .read = NAN,
					  .lacks_user_reads = tracee->lacks_user_reads };
	ENGINE_TELL(tracee, summarize, tracee, &summary);
	return summary;
}

const char *prober_missed(const struct prober *prober, uint32_t region)
{
	const struct tracee *tracee = &prober->tracee;
	if (region < arrlenu(tracee->missed) && tracee->missed[region])
		return tracee->missed[region];
	return tracee->lost_records ? "some of its instructions could not be probed" : NULL;
}

double prober_shortest_late_wait(const struct prober *prober)
{
	return prober->tracee.shortest_late_wait;
}

bool prober_left_process(const struct prober *prober)
{
	return prober->tracee.left_process;
}

static void load_or_release(struct thread *thread, bool is_running)
{
	thread->space->has_shadow_stack = task_may_have_shadow_stack(thread->task);
	if (thread->space->releasing || space_load_first(thread, is_running))
		return;
	if (task_is_stopped(thread->task))
		space_abandon(
			thread->space, NULL,
			"a process that perforate cannot read, such as a 32-bit one, was left unmeasured with its "
			"children; if it is set-uid, it has those privileges only when perforate runs as root");
	else
		space_release(thread->space, NULL);
}

static void handle_exec(struct tracee *tracee, struct task *task)
{
	struct thread *former = task->data;
	if (former) {
		former->has_lost_stack = true;
		thread_end(former);
	}
	struct thread *thread = thread_begin(task, space_create(tracee), NULL);
	thread->is_new = false;
	load_or_release(thread, false);
	readings_begin_thread(thread);
	thread_resume(thread, 0);
}

// Other threads may have had breakpoints changed between the fork and its stop.
static void catch_up(struct thread *child, uint64_t generation)
{
	struct address_space *space = child->space;
	if (space->layout_generation > generation) {
		SCOPED(mappings_free) struct mapping *mappings = mappings_read(child->task);
		arenas_forget_unmapped(space, mappings);
		space_forget_unmapped(child, mappings);
		space->last_link = 0;
	}
	if (space->generation <= generation)
		return;
	ENGINE_TELL(space->tracee, catch_up, child, generation);
	breakpoints_rewrite_since(child, generation);
}

static void handle_clone(struct thread *parent, const struct stop *stop)
{
	struct address_space *space = stop->clone_flags & CLONE_VM ? parent->space : space_fork(parent->space);
	struct thread *child =
		thread_begin(stop->child, space, stop->clone_flags & CLONE_SIGHAND ? parent->process : NULL);
	actions_inherit(child, parent, !(stop->clone_flags & CLONE_CLEAR_SIGHAND));
	child->own_stack = stop->child_stack.end ? stop->child_stack : parent->own_stack;
	if (!stop->child_stack.end) {
		child->alternate_stack = parent->alternate_stack;
		child->alternate_position = parent->alternate_position;
		child->watching_handler = parent->watching_handler;
		child->blocked_before_handler = parent->blocked_before_handler;
	}
	ENGINE_TELL(space->tracee, cloned, parent, child, stop->clone_flags);
	if (space == parent->space)
		return;
	child->forked_at = parent->generation_seen;
	child->has_unreachable_memory = space->probed && task_memory_is_forbidden(child->task);
	if (child->has_unreachable_memory || !space->probed)
		return;
	task_open_memory(child->task);
	catch_up(child, child->forked_at);
}

// The child has copies of the probes, which would kill it, and the kernel lets nobody take them out while it is
// undumpable. So it is dumpable for that moment, before it has run any code.
static void clean_undumpable_child(struct thread *child)
{
	child->has_unreachable_memory = false;
	thread_insist_on_injection(child);
	bool is_lifted = thread_syscall(child, SYS_prctl, (uint64_t[6]){ PR_GET_DUMPABLE }) != 1 &&
			 thread_syscall(child, SYS_prctl, (uint64_t[6]){ PR_SET_DUMPABLE, 1 }) == 0;
	catch_up(child, child->forked_at);
	space_restore_code(child->space);
	if (is_lifted)
		thread_syscall(child, SYS_prctl, (uint64_t[6]){ PR_SET_DUMPABLE, 0 });
	child->injection = INJECTION_UNKNOWN;
	space_abandon(child->space, NULL, "the child of an undumpable process was not measured; run perforate as root");
}

// True if this is a SIGSYS that a moved system call has raised by its address. The call will then be made in place.
static bool undo_dispatch(struct thread *thread, int signal)
{
	enum { BY_USER_DISPATCH = 2 };
	siginfo_t info;
	uint64_t pc = arch_pc(task_regs(thread->task));
	if (signal != SIGSYS || !(thread->moved_from || arenas_hold(thread->space, pc)) ||
	    !task_signal_info(thread->task, &info) || info.si_code != BY_USER_DISPATCH)
		return false;
	thread_return_to_original(thread, 0);
	space_abandon(
		thread->space, thread,
		"a process was measured only until its syscall user dispatch refused a call that a probe had moved");
	// The kernel has put the call's number back.
	struct regs *regs = task_change_regs(thread->task);
	arch_set_pc(regs, arch_pc(regs) - arch.syscall_size);
	return true;
}

static void handle_signal(struct thread *thread, const struct stop *stop)
{
	if (stop->signal == SIGTRAP && !thread->entering_handler && trap_handle(thread, stop->time))
		return;
	meter_stop(thread->meter, END_AT_OTHER_STOP, stop->time);
	bool entered = thread->entering_handler && stop->signal == SIGTRAP;
	thread->entering_handler = false;
	if (!entered && (ENGINE_ASK(thread->space->tracee, own_fault, thread, stop->signal) ||
			 copies_recover(thread, stop->signal))) {
		thread_resume(thread, 0);
		return;
	}
	if (undo_dispatch(thread, stop->signal)) {
		if (!thread->held)
			thread_resume(thread, 0);
		return;
	}
	if (!entered) {
		signals_deliver(thread, stop->signal);
		return;
	}
	signals_handler_entered(thread);
	thread_resume(thread, 0);
}

static void handle_pause(struct thread *thread, enum stop_kind kind)
{
	if (thread->is_new) {
		thread->is_new = false;
		ENGINE_TELL(thread->space->tracee, started, thread);
		thread->signal_mask = task_signal_mask(thread->task);
		readings_begin_thread(thread);
	}
	bool writes_on = kind != STOP_GROUP && transfer_undo_interruption(thread);
	if (thread->space->releasing && !writes_on) {
		thread_release(thread);
	} else if (kind == STOP_GROUP) {
		meter_resume(thread->meter, true);
		task_resume(thread->task, RESUME_LISTEN, 0);
	} else {
		thread_resume(thread, 0);
	}
}

// The threads of a process that was attached to share one space.
static struct thread *adopt_attached(struct tracee *tracee, const struct stop *stop)
{
	struct task *stopped = stop->task;
	tracee->attaching = space_create(tracee);
	tracee->was_attached = true;
	struct thread *first = thread_begin(stopped, tracee->attaching, NULL);
	for (size_t i = 0; i < tracer_task_count(stopped->tracer); i++) {
		struct task *task = tracer_task_at(stopped->tracer, i);
		if (!task->data && task != stop->child)
			thread_begin(task, tracee->attaching, first->process);
	}
	return first;
}

// Those of a process that has been seized, and has yet to stop.
static size_t count_unknown_tasks(const struct tracer *tracer)
{
	size_t count = 0;
	for (size_t i = 0; i < tracer_task_count(tracer); i++)
		count += !tracer_task_at(tracer, i)->data;
	return count;
}

static struct error *check_injection(const struct address_space *space)
{
	if (!space->probed || space->arenas)
		return NULL;
	FOR_EACH(each, space->threads)
		if (!thread_may_inject(*each))
			return error_hint(
				error_new("cannot measure process %d: its seccomp filter might kill it for the "
					  "system calls that probes need",
					  (*each)->task->pid),
				"start the program under perforate, or attach as root from outside any container");
	return NULL;
}

// No trap is planted until every thread has stopped once, and so has shown its signal mask.
static void finish_attaching(struct prober *prober)
{
	struct tracee *tracee = &prober->tracee;
	struct address_space *space = tracee->attaching;
	if (!space || arrlenu(prober->gathered) < arrlenu(space->threads))
		return;
	SCOPED(array_free) struct stop *gathered = TAKE(prober->gathered);
	tracee->attaching = NULL;
	struct thread *loader = gathered->task->data;
	if (gathered->kind != STOP_GROUP)
		arch_restart_interrupted_syscall(task_change_regs(loader->task));
	space->is_halted = true;
	load_or_release(loader, true);
	error_free(prober->refusal);
	prober->refusal = check_injection(space);
	FOR_EACH(stop, gathered)
		ENGINE_TELL(tracee, attached, stop->task->data);
	ENGINE_TELL(tracee, sites_planted, loader);
	space->is_halted = false;
	// The injected calls have taken it out of its group-stop, to which an interrupt brings it back.
	if (gathered->kind == STOP_GROUP) {
		task_interrupt(loader->task);
		gathered->kind = STOP_INTERRUPTED;
	}
	FOR_EACH(stop, gathered) {
		struct thread *thread = stop->task->data;
		if (thread == loader && space->releasing)
			thread_resume(thread, 0);
		else
			handle_pause(thread, stop->kind);
	}
}

static void forget_gathered(struct prober *prober, const struct thread *thread)
{
	struct tracee *tracee = &prober->tracee;
	for (size_t i = arrlenu(prober->gathered); i--;)
		if (prober->gathered[i].task == thread->task)
			arrdel(prober->gathered, i);
	if (thread->space == tracee->attaching && arrlen(thread->space->threads) == 1)
		tracee->attaching = NULL;
}

static void dispatch(struct prober *prober, struct thread *thread, const struct stop *stop)
{
	struct tracee *tracee = &prober->tracee;
	switch (stop->kind) {
	case STOP_SIGNAL:
		handle_signal(thread, stop);
		break;
	case STOP_EXEC:
		forget_gathered(prober, thread);
		handle_exec(tracee, stop->task);
		break;
	case STOP_EXITING:
	case STOP_GONE:
		if (stop->kind == STOP_EXITING && arrlen(thread->space->threads) == 1)
			space_audit(thread);
		forget_gathered(prober, thread);
		thread_end(thread);
		tracer_drop(stop->task);
		break;
	case STOP_CLONED:
		handle_clone(thread, stop);
		thread_resume(thread, 0);
		break;
	case STOP_SYSCALL:
		signals_syscall_stop(thread);
		thread_resume(thread, 0);
		break;
	default:
		if (thread->space == tracee->attaching)
			arrput(prober->gathered, *stop);
		else
			handle_pause(thread, stop->kind);
	}
}

void prober_handle(struct prober *prober, const struct stop *stop)
{
	struct tracee *tracee = &prober->tracee;
	struct task *task = stop->task;
	if (!task->data && stop->kind == STOP_EXEC && count_unknown_tasks(task->tracer) == 1) {
		handle_exec(tracee, task);
		return;
	}
	struct thread *thread = task->data ? task->data : adopt_attached(tracee, stop);
	if (stop->kind != STOP_GONE)
		task_regs(task); // Waits until the thread is off the CPU.
	thread->moved_from = 0;
	thread->injection = INJECTION_UNKNOWN;
	if (ENGINE_ASK(tracee, absorbs, thread, stop))
		return;
	ENGINE_TELL(tracee, stopped, thread, stop);
	if (stop->kind != STOP_SIGNAL)
		meter_stop(thread->meter, stop->kind == STOP_GONE ? END_UNSEEN : END_AT_OTHER_STOP, stop->time);
	if (stop->kind != STOP_GONE && stop->kind != STOP_EXITING && stop->kind != STOP_EXEC) {
		if (thread->has_unreachable_memory)
			clean_undumpable_child(thread);
		timeout_note_stop(thread, stop->kind);
		transfer_note_stop(thread, stop->kind);
	}
	dispatch(prober, thread, stop);
	finish_attaching(prober);
	account_add_delay(tracee->options.account, clock_now() - stop->time);
}

struct stop prober_next_stop(struct prober *prober, struct tracer *tracer)
{
	if (ENGINE_ASK(&prober->tracee, attend, &prober->tracee, tracer))
		return (struct stop){ .kind = STOP_WOKEN, .time = clock_now() };
	return tracer_next(tracer);
}

bool prober_wants_ticks(const struct prober *prober)
{
	return prober->tracee.wants_ticks;
}

void prober_tick(struct prober *prober, struct tracer *tracer)
{
	uint64_t now = clock_now();
	for (size_t i = 0; prober->tracee.wants_ticks && i < tracer_task_count(tracer); i++) {
		struct thread *thread = tracer_task_at(tracer, i)->data;
		if (!thread)
			continue;
		ENGINE_TELL(&prober->tracee, tick, thread, now);
		timeout_tick(thread, now);
	}
}

bool prober_is_attaching(const struct prober *prober, const struct tracer *tracer)
{
	return prober->tracee.attaching || count_unknown_tasks(tracer);
}

struct error *prober_take_refusal(struct prober *prober)
{
	return TAKE(prober->refusal);
}

void prober_abandon(struct prober *prober, struct tracer *tracer, pid_t pid, const char *problem)
{
	prober->tracee.left_process = true;
	tracee_problem(&prober->tracee, "%s", problem);
	for (size_t i = 0; i < tracer_task_count(tracer); i++) {
		const struct thread *thread = tracer_task_at(tracer, i)->data;
		if (thread && thread->task->pid == pid)
			space_release(thread->space, NULL);
	}
}

void prober_release(struct prober *prober, struct tracer *tracer)
{
	release_all(&prober->tracee, tracer);
}

void prober_hurry(struct prober *prober, struct tracer *tracer)
{
	release_hurry(&prober->tracee, tracer);
}

void prober_finish(struct prober *prober, struct tracer *tracer, bool program_ended)
{
	for (size_t i = 0; i < tracer_task_count(tracer); i++)
		if (tracer_task_at(tracer, i)->data)
			thread_end(tracer_task_at(tracer, i)->data);
	readings_end_run(&prober->tracee, program_ended);
}
