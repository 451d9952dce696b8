#include "count/requests.h"

#include "base/clock.h"
#include "count/attendance.h"
#include "count/source.h"
#include "count/translation.h"
#include "count/workers.h"
#include "tracee/actions.h"
#include "tracee/breakpoints.h"

enum { FRAGMENTS_PER_REQUEST = 8 }; // To translate ahead, at most.
// In nanoseconds. The first two are for stops, while perforate is idle and while it replays.
enum { BETWEEN_WAITS = 10 * 1000, BETWEEN_BUSY_WAITS = 50 * 1000, BETWEEN_TICKS = 10 * 1000 * 1000 };

// Anything else that perforate is waiting for may need the stop.
static bool may_go_on(const struct thread *thread)
{
	return translation_of(thread)->is_inside && translation_is_wanted(thread) && !thread->entering_handler &&
	       !thread->watching_handler && !thread->transfer.is_active && !thread->timeout.deadline && !thread->held &&
	       !translation_of(thread)->sigreturn && !translation_of(thread)->defers_preemption;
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
	if (!(next = trace_continue(thread, pointer)))
		workers_lend(thread);
	for (; !next; next = trace_continue(thread, pointer))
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
	if (trace_has_room(&translation_of(thread)->trace, pointer))
		workers_reclaim(thread);
	attendance_note_trap(thread, stop->time);
	translation_look_ahead(thread);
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
		attendance_note_answer(thread, now);
	} else {
		attendance_ignore(thread);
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
		} else {
			attendance_note_silence(thread, now);
		}
	}
	return any;
}

static void replay_oldest(struct attendance *attendance)
{
	struct thread *thread = *attendance->behind;
	struct translation *translation = translation_of(thread);
	if (trace_has_full_buffer(&translation->trace))
		trace_drain_part(thread);
	if (may_go_on(thread))
		translation_improve_routes(thread);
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
