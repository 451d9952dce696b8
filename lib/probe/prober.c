// From each kind of stop to what is done about it.
#include "probe/internal.h"

#include "base/text.h"

#include <linux/sched.h>

struct prober *prober_create(const struct probe_options *options)
{
	struct prober *prober = NEW(struct prober);
	*prober = (struct prober){ .options = *options,
				   .calibration = calibration_create(options->plan),
				   .channel_count = FIRST_EVENT_CHANNEL + options->plan->value_count,
				   .whole_run = !arrlen(options->regions->requests) };
	prober->run_totals = totals_create(prober);
	prober->recorder.stub_nanoseconds = NAN;
	arrput(prober->whole_run_regions, REGION_WHOLE_RUN);
	prober->records_translated =
		options->translates && !prober->whole_run && !options->streams_calls && arch_has_stubs();
	FOR_EACH(event, options->plan->list->events)
		prober->records_translated &= event->source == SOURCE_TRANSLATION;
	if (options->wants_patches && !prober->whole_run)
		recorder_init(&prober->recorder, options->plan, options->pass);
	if (options->wants_patches && options->process_scope && !prober->recorder.refusal)
		prober->recorder.refusal = text_copy("other threads' counters can be read only at a stop");
	prober->patching = options->wants_patches && !prober->whole_run && !prober->recorder.refusal;
	if (!prober->patching)
		prober->recorder.core = NULL;
	if (prober->recorder.refusal && !prober->whole_run) {
		SCOPED(free) char *text = text_format("all: %s", prober->recorder.refusal);
		options->on_trap(options->context, text);
	}
	return prober;
}

void prober_destroy(struct prober *prober)
{
	if (!prober)
		return;
	for (ptrdiff_t i = 0; i < hmlen(prober->hooks); i++)
		arrfree(prober->hooks[i].value);
	hmfree(prober->hooks);
	recorder_release(&prober->recorder);
	calibration_destroy(prober->calibration);
	totals_release(&prober->run_totals);
	arrfree(prober->aliases_known);
	arrfree(prober->missed);
	arrfree(prober->whole_run_regions);
	arrfree(prober->gathered);
	free(prober);
}

void prober_problem(struct prober *prober, const char *format, ...)
{
	SCOPED(free) char *text = TEXT_FROM_ARGUMENTS(format);
	prober->options.on_problem(prober->options.context, text);
}

void prober_miss_site(struct thread *thread, const struct site *site)
{
	struct prober *prober = thread->image->prober;
	if (thread->image->releasing || !task_is_stopped(thread->task))
		return;
	FOR_EACH(action, site->actions) {
		while (arrlenu(prober->missed) <= action->region)
			arrput(prober->missed, false);
		prober->missed[action->region] |= action->kind != ACTION_RETURN;
	}
}

void prober_note_trap(struct thread *thread, struct breakpoint *breakpoint, const char *reason)
{
	const struct probe_options *options = &thread->image->prober->options;
	const struct loaded *loaded =
		breakpoint->trap_noted ? NULL : image_module_at(thread->image, breakpoint->insn.address);
	if (!loaded)
		return;
	SCOPED(free)
	char *text = text_format("0x%jx@%s: %s", (uintmax_t)(breakpoint->insn.address - loaded->module.bias),
				 path_base(loaded->module.binary->path), reason);
	breakpoint->trap_noted = true;
	options->on_trap(options->context, text);
}

void prober_lose_records(struct prober *prober)
{
	prober->lost_records = true;
	prober_problem(prober, "the program wrote over perforate's records, so calls are missing; try --engine=trap");
}

void prober_note_changed_code(struct prober *prober)
{
	prober->saw_changed_code = true;
	prober_problem(prober,
		       "the program changed its code in a way that was not seen, and may have run the old code");
}

struct probe_costs prober_costs(const struct prober *prober)
{
	return (struct probe_costs){ prober->patching, prober->doubtful_faults,
				     calibration_stop_cost(prober->calibration), prober->recorder.stub_nanoseconds,
				     prober->saw_changed_code };
}

bool prober_missed(const struct prober *prober, uint32_t region)
{
	if (prober->lost_records)
		return true;
	return region < arrlenu(prober->missed) && prober->missed[region];
}

static void load_or_release(struct thread *thread, bool is_running)
{
	if (thread->image->releasing || image_load_first(thread, is_running))
		return;
	if (task_is_stopped(thread->task))
		prober_problem(thread->image->prober, "a process that perforate cannot read, such as a 32-bit one, was "
						      "left unmeasured with its children; if it is set-uid, it has "
						      "those privileges only when perforate runs as root");
	image_release(thread->image, NULL);
}

static void handle_exec(struct prober *prober, struct task *task)
{
	if (task->data)
		thread_end(task->data);
	struct thread *thread = thread_begin(task, image_create(prober), NULL);
	thread->is_new = false;
	load_or_release(thread, false);
	counting_begin_thread(thread);
	thread_resume(thread, 0);
}

// Other threads may have had breakpoints changed between the fork and its stop.
static void catch_up(struct thread *child, uint64_t generation)
{
	struct image *image = child->image;
	if (image->layout_generation > generation) {
		SCOPED(mappings_free) struct mapping *mappings = mappings_read(child->task);
		arenas_forget_unmapped(image, mappings);
		image_forget_unmapped(child, mappings);
	}
	if (image->generation <= generation)
		return;
	patches_undo_since(child, generation);
	breakpoints_rewrite_since(child, generation);
}

static void handle_clone(struct thread *parent, const struct stop *stop)
{
	struct image *image = stop->clone_flags & CLONE_VM ? parent->image : image_fork(parent->image);
	struct thread *child =
		thread_begin(stop->child, image, stop->clone_flags & CLONE_SIGHAND ? parent->process : NULL);
	bool keeps_handlers = !(stop->clone_flags & CLONE_CLEAR_SIGHAND);
	if (keeps_handlers || parent->process->trap_action.handler == (uintptr_t)SIG_IGN)
		child->process->trap_action = parent->process->trap_action;
	child->own_stack = stop->child_stack.end ? stop->child_stack : parent->own_stack;
	if (!stop->child_stack.end) {
		child->alternate_stack = parent->alternate_stack;
		child->alternate_position = parent->alternate_position;
		child->watching_handler = parent->watching_handler;
		child->blocked_before_handler = parent->blocked_before_handler;
	}
	if (image == parent->image && !(stop->clone_flags & CLONE_SETTLS))
		directory_note_sharing(parent, child);
	translation_note_clone(parent, child);
	if (image != parent->image)
		catch_up(child, parent->generation_seen);
}

static void handle_signal(struct thread *thread, const struct stop *stop)
{
	if (stop->signal == SIGTRAP && !thread->entering_handler && trap_handle(thread, stop->time))
		return;
	meter_stop(thread->meter, END_AT_OTHER_STOP, stop->time);
	bool entered = thread->entering_handler && stop->signal == SIGTRAP;
	thread->entering_handler = false;
	if (!entered && stubs_own_fault(thread, stop->signal)) {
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
		if (thread->image->prober->patching)
			directory_disown(thread);
		translation_start_child(thread);
		thread->signal_mask = task_signal_mask(thread->task);
		counting_begin_thread(thread);
	}
	bool writes_on = kind != STOP_GROUP && transfer_undo_interruption(thread);
	if (thread->image->releasing && !writes_on) {
		thread_release(thread);
	} else if (kind == STOP_GROUP) {
		meter_resume(thread->meter, true);
		task_resume(thread->task, RESUME_LISTEN, 0);
	} else {
		thread_resume(thread, 0);
	}
}

// The threads of a process that was attached to share one image.
static struct thread *adopt_attached(struct prober *prober, const struct stop *stop)
{
	struct task *stopped = stop->task;
	prober->attaching = image_create(prober);
	prober->was_attached = true;
	struct thread *first = thread_begin(stopped, prober->attaching, NULL);
	for (size_t i = 0; i < tracer_task_count(stopped->tracer); i++)
		if (tracer_task_at(stopped->tracer, i) != stopped && tracer_task_at(stopped->tracer, i) != stop->child)
			thread_begin(tracer_task_at(stopped->tracer, i), prober->attaching, first->process);
	return first;
}

// No trap is planted until every thread has stopped once, and so has shown its signal mask.
static void finish_attaching(struct prober *prober)
{
	struct image *image = prober->attaching;
	if (!image || arrlenu(prober->gathered) < arrlenu(image->threads))
		return;
	SCOPED(array_free) struct stop *gathered = TAKE(prober->gathered);
	prober->attaching = NULL;
	struct thread *loader = gathered->task->data;
	if (gathered->kind != STOP_GROUP)
		arch_restart_interrupted_syscall(task_change_regs(loader->task));
	load_or_release(loader, true);
	FOR_EACH(stop, gathered)
		if (prober->patching)
			stack_note_code_addresses(stop->task->data);
	// The injected calls have taken it out of its group-stop, to which an interrupt brings it back.
	if (gathered->kind == STOP_GROUP) {
		task_interrupt(loader->task);
		gathered->kind = STOP_INTERRUPTED;
	}
	FOR_EACH(stop, gathered) {
		struct thread *thread = stop->task->data;
		if (thread == loader && image->releasing)
			thread_resume(thread, 0);
		else
			handle_pause(thread, stop->kind);
	}
}

static void forget_gathered(struct prober *prober, const struct thread *thread)
{
	for (size_t i = arrlenu(prober->gathered); i--;)
		if (prober->gathered[i].task == thread->task)
			arrdel(prober->gathered, i);
	if (thread->image == prober->attaching && arrlen(thread->image->threads) == 1)
		prober->attaching = NULL;
}

static void dispatch(struct prober *prober, struct thread *thread, const struct stop *stop)
{
	switch (stop->kind) {
	case STOP_SIGNAL:
		handle_signal(thread, stop);
		break;
	case STOP_EXEC:
		forget_gathered(prober, thread);
		handle_exec(prober, stop->task);
		break;
	case STOP_EXITING:
	case STOP_GONE:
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
		if (thread->image == prober->attaching)
			arrput(prober->gathered, *stop);
		else
			handle_pause(thread, stop->kind);
	}
}

void prober_handle(struct prober *prober, const struct stop *stop)
{
	struct task *task = stop->task;
	if (!task->data && stop->kind == STOP_EXEC && tracer_task_count(task->tracer) == 1) {
		handle_exec(prober, task);
		return;
	}
	struct thread *thread = task->data ? task->data : adopt_attached(prober, stop);
	if (stop->kind != STOP_GONE)
		task_regs(task); // Waits until the thread is off the CPU.
	struct extra_work unrecorded =
		stop->kind == STOP_GONE ? (struct extra_work){ 0 } : stub_work_at_stop(thread, stop);
	drain(thread);
	meter_expect_extra_work(thread->meter, unrecorded);
	translation_stopped(thread, stop);
	if (stop->kind != STOP_SIGNAL)
		meter_stop(thread->meter, stop->kind == STOP_GONE ? END_UNSEEN : END_AT_OTHER_STOP, stop->time);
	if (stop->kind != STOP_GONE && stop->kind != STOP_EXITING && stop->kind != STOP_EXEC)
		transfer_note_stop(thread, stop->kind);
	dispatch(prober, thread, stop);
	finish_attaching(prober);
}

void prober_finish(struct prober *prober, struct tracer *tracer, bool program_ended)
{
	for (size_t i = 0; i < tracer_task_count(tracer); i++)
		if (tracer_task_at(tracer, i)->data)
			thread_end(tracer_task_at(tracer, i)->data);
	counting_end_run(prober, program_ended);
}
