#include "count/requests.h"

#include "base/clock.h"
#include "count/routes.h"
#include "count/source.h"
#include "count/trace.h"
#include "count/translation.h"
#include "tracee/actions.h"
#include "tracee/breakpoints.h"

#include <sys/resource.h>

// A stop takes as long as translating a dozen fragments, and about a third of those translated ahead ever run.
enum { FRAGMENTS_PER_STOP = 24, FRAGMENTS_PER_REQUEST = 8 };
// In nanoseconds.
enum { BETWEEN_WAITS = 10 * 1000, BETWEEN_BUSY_WAITS = 50 * 1000 }; // For stops.
enum { LONGEST_SILENCE = 1000 * 1000, BETWEEN_TICKS = 10 * 1000 * 1000 };
enum { LEAST_PENALTY = 100 * 1000, GREATEST_PENALTY = 100 * 1000 * 1000, ANSWERS_TO_FORGIVE = 32 };

static struct thread_request *request_of(const struct thread *thread)
{
	return &trace_block(&translation_of(thread)->trace)->request;
}

static struct attendance *attendance_of(const struct thread *thread)
{
	return &count_engine_of(thread)->attendance;
}

static void remove_from(struct thread **threads, const struct thread *thread)
{
	for (size_t i = arrlenu(threads); i--;)
		if (threads[i] == thread)
			arrdel(threads, i);
}

void requests_ignore(struct thread *thread)
{
	if (!translation_of(thread)->is_heard)
		return;
	request_of(thread)->is_heard = translation_of(thread)->is_heard = false;
	remove_from(attendance_of(thread)->heard, thread);
}

void requests_forget(struct thread *thread)
{
	requests_ignore(thread);
	if (translation_of(thread)->is_behind)
		remove_from(attendance_of(thread)->behind, thread);
	translation_of(thread)->is_behind = false;
}

void requests_release(struct count_engine *engine)
{
	arrfree(engine->attendance.heard);
	arrfree(engine->attendance.behind);
}

// Polling has taken a CPU that was needed, or was in vain. Each such case doubles the time that goes without.
static void back_off(struct attendance *attendance, uint64_t now)
{
	attendance->penalty = LESSER(2 * attendance->penalty + LEAST_PENALTY, (uint64_t)GREATEST_PENALTY);
	attendance->deaf_until = now + attendance->penalty;
	while (arrlen(attendance->heard))
		requests_ignore(*attendance->heard);
}

static bool was_preempted(struct attendance *attendance)
{
	struct rusage usage;
	long former = attendance->preemptions;
	if (getrusage(RUSAGE_THREAD, &usage) == 0)
		attendance->preemptions = usage.ru_nivcsw;
	return attendance->preemptions != former;
}

// For one that has had to trap. Each that is heard needs a CPU besides perforate's, so it may displace the one that has
// been silent longest. If that one traps too, both are busy.
static void hear(struct thread *thread, uint64_t now)
{
	struct translation *translation = translation_of(thread);
	struct attendance *attendance = attendance_of(thread);
	size_t room = tracer_cpus(thread->task->tracer) - 1;
	if (translation->is_heard ? was_preempted(attendance) : now < translation->displaced_at + LONGEST_SILENCE)
		back_off(attendance, now);
	translation->asked_at = now;
	if (translation->is_heard || now < attendance->deaf_until || !room)
		return;
	if (arrlenu(attendance->heard) == room) {
		struct thread *silent = *attendance->heard;
		FOR_EACH(other, attendance->heard)
			silent = translation_of(*other)->asked_at < translation_of(silent)->asked_at ? *other : silent;
		translation_of(silent)->displaced_at = now;
		requests_ignore(silent);
	}
	request_of(thread)->is_heard = translation->is_heard = true;
	arrput(attendance->heard, thread);
}

void requests_prepare(struct thread *thread)
{
	struct translation *translation = translation_of(thread);
	for (int i = 0; !translation->is_heard && i < FRAGMENTS_PER_STOP; i++)
		if (!cache_translate_ahead(translator_of(thread->space)->cache, source_reader(thread)))
			break;
	translation->asked_at = translation->is_heard ? clock_now() : 0;
}

// Anything else that perforate is waiting for may need the stop.
static bool may_go_on(const struct thread *thread)
{
	return translation_of(thread)->is_inside && translation_is_wanted(thread) && !thread->entering_handler &&
	       !thread->watching_handler && !thread->transfer.is_active && !thread->timeout.deadline && !thread->held &&
	       !translation_of(thread)->sigreturn;
}

static const struct fragment *find_fragment(struct thread *thread, uint64_t target, bool is_indirect)
{
	struct code_cache *cache = translator_of(thread->space)->cache;
	const struct fragment *fragment = cache_fragment_at(cache, source_reader(thread), target);
	if (fragment && is_indirect)
		cache_list(cache, fragment);
	return fragment;
}

// Returns where its next record goes.
static uint64_t find_room(struct thread *thread, uint64_t pointer, uint64_t now)
{
	struct translation *translation = translation_of(thread);
	uint64_t next;
	while (!(next = trace_continue(thread, pointer)))
		trace_drain_part(thread);
	if (!translation->is_behind && (translation->is_behind = trace_has_full_buffer(&translation->trace)))
		arrput(attendance_of(thread)->behind, thread);
	translation_watch_lingering(translation, now);
	return next;
}

bool requests_absorb(struct thread *thread, const struct stop *stop)
{
	struct translator *translator = translator_of(thread->space);
	const struct fragment *fragment;
	bool has_merged;
	if (stop->kind != STOP_SIGNAL || stop->signal != SIGTRAP || !may_go_on(thread))
		return false;
	struct regs regs = *task_regs(thread->task);
	if (!cache_holds(translator->cache, arch_trap_address(&regs)))
		return false;
	struct fragment_place place = cache_place(translator->cache, arch_trap_address(&regs), &fragment);
	struct thread_block *block = trace_block(&translation_of(thread)->trace);
	if ((place.trap != TRAP_UNTRANSLATED && place.trap != TRAP_UNLISTED) ||
	    !thread_has_trapped(thread, &has_merged) || has_merged)
		return false;
	uint64_t pointer = arch_trace_pointer(&place, block, &regs);
	arch_leave_fragment(&place, block, &regs);
	if (!(fragment = find_fragment(thread, arch_pc(&regs), place.trap == TRAP_UNLISTED)))
		return false;
	arch_set_pc(&regs, cache_address(translator->cache, fragment, fragment->entry));
	actions_repair_after_trap(thread);
	hear(thread, stop->time);
	requests_prepare(thread);
	arch_enter_fragment(false, find_room(thread, pointer, stop->time), block, &regs);
	block->request.kind = REQUEST_NONE;
	block->negated_signal_mask = -thread->signal_mask;
	*task_change_regs(thread->task) = regs;
	thread->generation_seen = thread->space->generation;
	task_resume(thread->task, RESUME_RUN, 0);
	source_close(translator);
	return true;
}

static bool has_asked(const struct thread *thread)
{
	return __atomic_load_n(&request_of(thread)->kind, __ATOMIC_ACQUIRE) != REQUEST_NONE;
}

// The thread is running, or has a stop that is yet to be handled. Until it asks again, what may come next is
// translated.
static void answer(struct thread *thread, uint64_t now)
{
	struct translation *translation = translation_of(thread);
	struct translator *translator = translator_of(thread->space);
	struct thread_request *request = request_of(thread);
	translation->is_running = true;
	const struct fragment *fragment =
		may_go_on(thread) ? find_fragment(thread, request->target, request->kind == REQUEST_INDIRECT) : NULL;
	if (fragment) {
		request->gate = cache_address(translator->cache, fragment, 0);
		request->trace = find_room(thread, request->trace, now);
		__atomic_store_n(&request->kind, REQUEST_NONE, __ATOMIC_RELEASE);
		attendance_of(thread)->penalty -= attendance_of(thread)->penalty / ANSWERS_TO_FORGIVE;
		translation->asked_at = now;
	} else {
		requests_ignore(thread);
	}
	for (int i = 0; fragment && i < FRAGMENTS_PER_REQUEST && !has_asked(thread); i++)
		if (!cache_translate_ahead(translator->cache, source_reader(thread)))
			break;
	translation->is_running = false;
	source_close(translator);
}

// False if there was none.
static bool answer_any(struct attendance *attendance, uint64_t now)
{
	bool any = false;
	for (size_t i = arrlenu(attendance->heard); i--;) {
		struct thread *thread = attendance->heard[i];
		if (has_asked(thread)) {
			answer(thread, now);
			any = true;
		} else if (now > translation_of(thread)->asked_at + LONGEST_SILENCE && !arrlen(attendance->behind)) {
			requests_ignore(thread);
			if (!arrlen(attendance->heard))
				back_off(attendance, now);
		}
	}
	return any;
}

// The search takes a step for each fragment, so it is rarer where there are many, and as the run goes on.
static void improve_routes(struct thread *thread)
{
	enum { FIRST_BUFFERS = 16, MOST_BUFFERS = 2048, FRAGMENTS_PER_BUFFER = 128 };
	struct translation *translation = translation_of(thread);
	struct translator *translator = translator_of(thread->space);
	size_t buffers = FIRST_BUFFERS + arrlenu(cache_fragments(translator->cache)) / FRAGMENTS_PER_BUFFER +
			 LESSER(translator->routed_at / 4, (size_t)MOST_BUFFERS);
	if (translator->full_buffers < translator->routed_at + buffers || !may_go_on(thread))
		return;
	translator->routed_at = translator->full_buffers;
	translation->is_running = true;
	routes_improve(translator->cache, source_reader(thread), &translation->replay.run->paths);
	translation->is_running = false;
	source_close(translator);
}

static void replay_oldest(struct attendance *attendance)
{
	struct thread *thread = *attendance->behind;
	struct translation *translation = translation_of(thread);
	if (trace_has_full_buffer(&translation->trace))
		trace_drain_part(thread);
	improve_routes(thread);
	if (!(translation->is_behind = trace_has_full_buffer(&translation->trace)))
		arrdel(attendance->behind, 0);
}

bool requests_attend(struct tracee *tracee, struct tracer *tracer)
{
	struct attendance *attendance = &((struct count_engine *)tracee->engine_state)->attendance;
	uint64_t start = clock_now(), waited_at = 0;
	for (uint64_t now = start; arrlen(attendance->heard) || arrlen(attendance->behind); now = clock_now()) {
		if (now > start + BETWEEN_TICKS)
			return true;
		if (now > waited_at + (arrlen(attendance->behind) ? BETWEEN_BUSY_WAITS : BETWEEN_WAITS)) {
			if (tracer_has_stop(tracer))
				break;
			waited_at = now;
		}
		if (!answer_any(attendance, now) && arrlen(attendance->behind))
			replay_oldest(attendance);
	}
	return false;
}
