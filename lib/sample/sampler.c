#include "sample/sampler.h"

#include "base/clock.h"
#include "base/text.h"
#include "sample/clock.h"
#include "sample/timer.h"

#include <errno.h>
#include <linux/sched.h>
#include <math.h>

enum { SAMPLES_PER_DRAIN = 8, LONGEST_WAIT = 10 * 1000 * 1000, WAIT_PER_COST = 4, MOST_WAITING = 4096 };

// A sample that counts only if a call turns out to have been open.
struct waiting {
	uint64_t time;
	struct unwound unwound;
	bool is_counted;
};

struct sampled_thread {
	struct layout *layout;
	struct waiting *waiting; // array, by time
	size_t held_over;	 // How many of those were there at its last stop.
	struct thread_timer timer;
	bool has_clock, has_timer;
	bool is_interrupted;
};

struct sampler {
	struct sampler_options options;
	uint64_t period, next_tick;
	struct tracer *tracer;
	struct sample_clock *clock; // Or NULL.
	struct stack_counts *counts;
	struct unwinder *unwinder;
	struct jit_code **jits; // array: one for each address space that there has been
	struct {
		pid_t key;
		struct sampled_thread *value;
	} * threads;   // map
	pid_t stopped; // Whose stop is being handled, or 0.
	size_t timers;
	uint64_t cut_short, calls, slow_calls, brief_threads, brief_time;
	bool used_clock;
	unsigned short seed[3];
};

static PRINTF_LIKE(2, 3) void say(const struct sampler *sampler, const char *format, ...)
{
	SCOPED(free) char *text = TEXT_FROM_ARGUMENTS(format);
	sampler->options.on_problem(sampler->options.context, text);
}

struct error *sampler_create(const struct sampler_options *options, struct sampler **out)
{
	SCOPED(sampler_destroy) struct sampler *sampler = NEW(struct sampler);
	struct sampling sampling = options->sampling;
	*sampler = (struct sampler){ .options = *options,
				     .period = 1000000000 / sampling.frequency,
				     .counts = stack_counts_create() };
	sampler->unwinder = unwinder_create(sampler->counts);
	SCOPED(error_free)
	struct error *err = sampling.method == SAMPLING_PTRACE
				    ? NULL
				    : sample_clock_create(sampler->period, sampling.in_kernel, &sampler->clock);
	if (err && sampling.method == SAMPLING_PERF)
		return error_hint(TAKE(err), "use --sampler=ptrace; `perforate doctor` says how to allow perf_event");
	if (err)
		say(sampler, "sampling with a ptrace timer, as %s", err->message);
	*out = TAKE(sampler);
	return NULL;
}

static void close_timer(struct sampler *sampler, struct sampled_thread *thread)
{
	if (thread->has_timer)
		thread_timer_close(&thread->timer);
	sampler->timers -= thread->has_timer;
	thread->has_timer = false;
}

static void forget_thread(struct sampler *sampler, pid_t tid)
{
	struct sampled_thread *thread = hmget(sampler->threads, tid);
	if (!thread)
		return;
	close_timer(sampler, thread);
	layout_release(thread->layout);
	arrfree(thread->waiting);
	free(thread);
	(void)hmdel(sampler->threads, tid);
}

void sampler_destroy(struct sampler *sampler)
{
	if (!sampler)
		return;
	while (hmlen(sampler->threads))
		forget_thread(sampler, sampler->threads[0].key);
	hmfree(sampler->threads);
	sample_clock_destroy(sampler->clock);
	unwinder_destroy(sampler->unwinder);
	stack_counts_destroy(sampler->counts);
	FOR_EACH(jit, sampler->jits)
		jit_code_destroy(*jit);
	arrfree(sampler->jits);
	free(sampler);
}

static struct layout *layout_for(struct sampler *sampler, const struct task *task, const struct layout *parent)
{
	arrput(sampler->jits, jit_code_create(task->pid));
	return layout_create(sampler->options.modules, arrlast(sampler->jits), parent);
}

// Takes over `layout`.
static struct sampled_thread *add_thread(struct sampler *sampler, pid_t tid, struct layout *layout)
{
	struct sampled_thread *thread = NEW(struct sampled_thread);
	thread->layout = layout;
	forget_thread(sampler, tid);
	hmput(sampler->threads, tid, thread);
	return thread;
}

// One that was there before perforate.
static struct sampled_thread *adopt_thread(struct sampler *sampler, const struct task *task)
{
	for (ptrdiff_t i = 0; i < hmlen(sampler->threads); i++) {
		const struct task *other = tracer_find(sampler->tracer, sampler->threads[i].key);
		if (other && other->space == task->space)
			return add_thread(sampler, task->tid, layout_share(sampler->threads[i].value->layout));
	}
	return add_thread(sampler, task->tid, layout_for(sampler, task, NULL));
}

static void open_timer(struct sampler *sampler, struct sampled_thread *thread, pid_t tid)
{
	if (thread->has_timer)
		return;
	thread->timer = thread_timer_open(tid);
	thread->has_timer = true;
	sampler->timers++;
	if (thread->timer.state < 0)
		say(sampler,
		    "some threads were not sampled, as their state in /proc could not be opened; see ulimit -n");
}

static void start_sampling(struct sampler *sampler, struct sampled_thread *thread, pid_t tid)
{
	if (thread->has_clock || thread->has_timer)
		return;
	SCOPED(error_free) struct error *err = sampler->clock ? sample_clock_follow(sampler->clock, tid) : NULL;
	thread->has_clock = sampler->clock && !err;
	sampler->used_clock |= thread->has_clock;
	if (err && err->errnum != ESRCH)
		say(sampler, "sampling some threads with a ptrace timer, as %s", err->message);
	if (!thread->has_clock)
		open_timer(sampler, thread, tid);
}

static void count(struct sampler *sampler, struct unwound unwound)
{
	stack_counts_add(sampler->counts, unwound.stack);
	sampler->cut_short += !unwound.is_whole;
}

static void take(void *context, struct snapshot *snapshot)
{
	struct sampler *sampler = context;
	struct sampled_thread *thread = hmget(sampler->threads, snapshot->tid);
	struct task *task = tracer_find(sampler->tracer, snapshot->tid);
	if (!thread || (task && !sampler->options.guide.find_original(task, &snapshot->registers)))
		return;
	struct unwound unwound = unwind(sampler->unwinder, snapshot, thread->layout, task);
	if (!sampler->options.only_in_calls) {
		count(sampler, unwound);
		return;
	}
	size_t at = COUNT_UP_TO(thread->waiting, snapshot->time);
	INSERT(thread->waiting, at, ((struct waiting){ .time = snapshot->time, .unwound = unwound }));
}

static void count_between(struct sampler *sampler, struct sampled_thread *thread, uint64_t began, uint64_t ended)
{
	for (size_t i = COUNT_UP_TO(thread->waiting, ended); i-- && thread->waiting[i].time >= began;) {
		if (!thread->waiting[i].is_counted)
			count(sampler, thread->waiting[i].unwound);
		thread->waiting[i].is_counted = true;
	}
}

void sampler_note_call(struct sampler *sampler, pid_t tid, uint64_t began, uint64_t ended, double took)
{
	uint64_t over = sampler->options.sampling.over;
	bool is_wanted = !over || took > (double)over;
	struct sampled_thread *thread = is_wanted ? hmget(sampler->threads, tid) : NULL;
	sampler->calls++;
	sampler->slow_calls += is_wanted;
	if (thread)
		count_between(sampler, thread, began, ended);
}

// At a stop, all that lies before the oldest open call is settled. Whether that call is slow shows only at its end.
static void settle_waiting(struct sampler *sampler, struct sampled_thread *thread, uint64_t open_since)
{
	if (sampler->options.sampling.over) {
		size_t settled = COUNT_UP_TO(thread->waiting, open_since);
		if (settled)
			arrdeln(thread->waiting, 0, settled);
	} else {
		count_between(sampler, thread, open_since, UINT64_MAX);
		CLEAR(thread->waiting);
	}
	thread->held_over = arrlenu(thread->waiting);
}

static void take_at_stop(struct sampler *sampler, struct sampled_thread *thread, const struct stop *stop)
{
	struct stack_window window;
	bool is_in_kernel = arch_syscall_in_progress(task_regs(stop->task)) >= 0;
	struct snapshot snapshot = snapshot_of_task(stop->task, stop->time, &window);
	if (snapshot.registers.pc && (!is_in_kernel || sampler->options.sampling.in_kernel) &&
	    thread_timer_is_due(&thread->timer, sampler->period))
		take(sampler, &snapshot);
}

// Its calls end at this stop, under the tid that it had, so what waits for them is left there until then.
static struct sampled_thread *follow_exec(struct sampler *sampler, const struct stop *stop)
{
	struct sampled_thread *former = hmget(sampler->threads, stop->former_tid), *thread = former;
	struct layout *layout = layout_for(sampler, stop->task, NULL);
	if (former)
		jit_code_retire(layout_jit_code(former->layout), stop->task->pid);
	if (former && stop->former_tid == stop->task->tid) {
		layout_release(thread->layout);
		thread->layout = layout;
	} else {
		thread = add_thread(sampler, stop->task->tid, layout);
		thread->has_clock = former && former->has_clock;
	}
	layout_read(layout, stop->task);
	return thread;
}

// Each thread's clock starts anew, so one that ends within the first period gets no sample however many there are.
static void note_exit(struct sampler *sampler, struct sampled_thread *thread, pid_t tid)
{
	uint64_t cpu_time = thread_cpu_time(tid);
	jit_code_catch_up(layout_jit_code(thread->layout), tid);
	if (!cpu_time || cpu_time >= sampler->period)
		return;
	sampler->brief_threads++;
	sampler->brief_time += cpu_time;
}

void sampler_before_stop(struct sampler *sampler, struct tracer *tracer, const struct stop *stop)
{
	struct task *task = stop->task;
	sampler->tracer = tracer;
	sampler->stopped = task ? task->tid : 0;
	struct sampled_thread *thread = hmget(sampler->threads, sampler->stopped);
	if (thread && stop->kind == STOP_EXEC)
		layout_freeze(thread->layout, true);
	if (sampler->clock)
		sample_clock_drain(sampler->clock, take, sampler);
	if (thread && stop->kind == STOP_EXEC)
		layout_freeze(thread->layout, false);
	if (thread && stop->kind == STOP_EXITING)
		note_exit(sampler, thread, sampler->stopped);
	if (!task || stop->kind == STOP_EXITING || stop->kind == STOP_GONE)
		return;
	thread = stop->kind == STOP_EXEC ? follow_exec(sampler, stop) : thread ? thread : adopt_thread(sampler, task);
	if (stop->kind == STOP_CLONED) {
		struct layout *layout = stop->clone_flags & CLONE_VM ? layout_share(thread->layout)
								     : layout_for(sampler, stop->child, thread->layout);
		add_thread(sampler, stop->child->tid, layout)->has_clock = thread->has_clock;
	}
	start_sampling(sampler, thread, task->tid);
	if (thread->has_timer)
		task_expect_interrupts(task);
	if (stop->kind == STOP_INTERRUPTED && thread->is_interrupted && !thread->has_clock)
		take_at_stop(sampler, thread, stop);
	thread->is_interrupted = false; // Any stop uses up an interrupt.
}

static void interrupt_if_wanted(struct sampler *sampler, struct sampled_thread *thread, struct task *task)
{
	// A stop brings its calls to light, so that its samples need not be kept any longer.
	bool is_crowded = arrlenu(thread->waiting) > thread->held_over + MOST_WAITING;
	if (thread->is_interrupted || !(thread->has_timer || is_crowded) || !sampler->options.guide.may_interrupt(task))
		return;
	struct thread_timer timer = thread->has_timer ? thread->timer : thread_timer_open(task->tid);
	thread->is_interrupted = thread_timer_is_running(&timer);
	if (thread->is_interrupted)
		task_interrupt(task);
	if (!thread->has_timer)
		thread_timer_close(&timer);
}

// Returns the time until the next.
static uint64_t tick(struct sampler *sampler, uint64_t now)
{
	uint64_t began = clock_cpu_time();
	for (ptrdiff_t i = hmlen(sampler->threads); i--;) {
		struct task *task = tracer_find(sampler->tracer, sampler->threads[i].key);
		if (task)
			interrupt_if_wanted(sampler, sampler->threads[i].value, task);
		else
			forget_thread(sampler, sampler->threads[i].key);
	}
	// An uneven beat cannot fall into step with the program's.
	uint64_t wait = sampler->timers ? (uint64_t)((double)sampler->period * (0.75 + erand48(sampler->seed) / 2))
					: LESSER(SAMPLES_PER_DRAIN * sampler->period, (uint64_t)LONGEST_WAIT);
	uint64_t least = WAIT_PER_COST * (clock_cpu_time() - began); // Thousands of threads take long to look at.
	wait = GREATER(wait, least);
	sampler->next_tick = now + wait;
	return wait;
}

uint64_t sampler_after_stop(struct sampler *sampler)
{
	struct sampled_thread *thread = hmget(sampler->threads, sampler->stopped);
	const struct task *task = tracer_find(sampler->tracer, sampler->stopped);
	if (!task) {
		forget_thread(sampler, sampler->stopped);
	} else if (thread && arrlen(thread->waiting)) {
		settle_waiting(sampler, thread, sampler->options.guide.open_since(task));
	}
	uint64_t now = clock_now();
	// A thread that has just been resumed is not at a random place, so ticks wait for the timer if they can.
	return now >= sampler->next_tick + (sampler->stopped ? LONGEST_WAIT : 0) ? tick(sampler, now) : 0;
}

struct samples *sampler_finish(struct sampler *sampler)
{
	struct samples *samples = NEW(struct samples);
	uint64_t over = sampler->options.sampling.over;
	*samples = (struct samples){ .method = text_copy(sampler->used_clock ? "perf-event" : "ptrace-timer"),
				     .frequency = (double)sampler->options.sampling.frequency,
				     .lost = sampler->clock ? (double)sample_clock_lost(sampler->clock) : 0,
				     .cut_short = (double)sampler->cut_short,
				     .brief_threads = (double)sampler->brief_threads,
				     .brief_time = (double)sampler->brief_time,
				     .over = over ? (double)over : NAN,
				     .calls = over ? (double)sampler->calls : NAN,
				     .slow_calls = over ? (double)sampler->slow_calls : NAN,
				     .in_kernel = sampler->options.sampling.in_kernel };
	if (sampler->clock && sample_clock_was_throttled(sampler->clock))
		say(sampler, "the kernel held samples back, as they came too often; lower --frequency");
	FOR_EACH(jit, sampler->jits) {
		jit_code_catch_up(*jit, 0); // For a process that goes on running.
		SCOPED(free) char *problem = jit_code_problem(*jit);
		if (problem)
			say(sampler, "%s", problem);
	}
	stack_counts_finish(sampler->counts, samples);
	return samples;
}
