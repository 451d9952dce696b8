#include "count/crossings.h"

#include "account/counted.h"
#include "base/clock.h"
#include "count/trace.h"
#include "tracee/goroutine.h"
#include "tracee/hit.h"
#include "tracee/resumptions.h"
#include "tracee/stacks.h"

// From the CPU's clock to CLOCK_MONOTONIC. Zeroed, it is found when it is first needed.
struct tick_scale {
	uint64_t ticks;		   // Since the thread was resumed.
	uint64_t nanoseconds_each; // With SCALE_BITS after the point.
};
enum { SCALE_BITS = 40 };

// What every crossing needs of its record. The thread could change that, so each word is read once.
struct recorded_crossing {
	const struct fragment *fragment;
	struct position position;
	uint64_t ticks, sp, frame, return_address;
};

HOT_PATH uint64_t read_word(const uint64_t *word)
{
	return *(const volatile uint64_t *)word;
}

// False if the record cannot be true.
HOT_PATH bool find_position(struct thread *thread, const struct probe_record *record, struct recorded_crossing *out)
{
	if (out->fragment->shape.needs_goroutine) {
		struct goroutine g = { .stack = { record->stack_start, read_word(&record->stack_end) },
				       .c_guard = record->c_guard };
		uint64_t id = read_word(&record->goroutine);
		if (!id || id == NO_STACK)
			return false;
		out->position = (struct position){ id, GOROUTINE_TOP - g.stack.end, true, true };
		if (goroutine_runs_at(&g, out->sp, thread->space->has_c_library))
			return true;
	}
	if (!thread->space->stacks && out->sp >= thread->own_stack.start && out->sp <= thread->own_stack.end)
		out->position = (struct position){ 0 };
	else
		out->position = stack_position_below(thread, out->sp,
						     call_stacks_high(&translation_of(thread)->replay.calls, out->sp) +
							     sizeof(uint64_t));
	return true;
}

HOT_PATH bool read_crossing(struct thread *thread, const struct probe_record *record, struct recorded_crossing *out)
{
	const struct fragment *fragment = out->fragment =
		cache_fragment(translator_of(thread->space)->cache, record->fragment);
	out->sp = read_word(&record->sp);
	if (UNLIKELY(!fragment || fragment->shape.probe != PROBE_RECORDS || out->sp >> 56))
		return false;
	out->frame = hit_frame(fragment->site, out->sp, record->fp);
	out->return_address = fragment->shape.awaits_return ? read_word(&record->return_address) : 0;
	// No probe can be planted in code that belongs to no file.
	if (out->return_address && !breakpoint_at(thread->space, out->return_address))
		out->return_address = 0;
	return find_position(thread, record, out);
}

// The thread may be running.
static void measure_scale(const struct translation *translation, struct tick_scale *scale)
{
	scale->ticks = GREATER(arch_ticks() - translation->resumed_ticks, UINT64_C(1));
	scale->nanoseconds_each =
		(uint64_t)(((unsigned __int128)(clock_now() - translation->resumed_at) << SCALE_BITS) / scale->ticks);
}

// Returns the meter's channels.
HOT_PATH const uint64_t *advance_meter(struct thread *thread, uint64_t ticks, struct tick_scale *scale)
{
	struct translation *translation = translation_of(thread);
	ticks = excess(ticks, translation->resumed_ticks);
	if (UNLIKELY(ticks > scale->ticks)) {
		measure_scale(translation, scale);
		ticks = LESSER(ticks, scale->ticks);
	}
	uint64_t time = translation->resumed_at +
			(uint64_t)((unsigned __int128)ticks * scale->nanoseconds_each >> SCALE_BITS),
		 duration = excess(time, translation->crossed_at);
	translation->crossings++;
	return meter_advance(thread->meter, translation->crossed_at += duration, duration, translation->replay.work);
}

// The thread that got the signal would stop here, but its goroutine or coroutine may go on on another.
static bool has_resumed(struct thread *thread, const struct hit *hit)
{
	return hit->position.stack && arrlen(thread->space->resumptions) &&
	       resumptions_take(thread, hit->position.stack, hit->sp + hit->position.offset, hit->address);
}

static __attribute__((noinline)) void cross_in_general(struct thread *thread, const struct probe_record *record,
						       const struct recorded_crossing *crossing,
						       struct tick_scale *scale)
{
	struct translation *translation = translation_of(thread);
	const struct fragment *fragment = crossing->fragment;
	struct insn insn;
	struct regs regs;
	struct recorded_state state = { &regs, record->return_address };
	struct hit hit = { .site = fragment->site,
			   .recorded = &state,
			   .address = fragment->address,
			   .position = crossing->position,
			   .sp = crossing->sp,
			   .frame = crossing->frame,
			   .return_address = crossing->return_address };
	advance_meter(thread, crossing->ticks, scale);
	if (has_resumed(thread, &hit))
		return;
	if (fragment->shape.needs_flags) {
		piece_decode(fragment->piece, fragment->bias, 1, &insn);
		hit.jump_taken = arch_recorded_branch_taken(&insn, (uint32_t)record->flags);
	}
	if (fragment->shape.needs_values)
		arch_regs_from_record(&fragment->shape, record, &regs);
	translation->returning = fragment->piece;
	translation->returning_sp = crossing->sp;
	if (hit.site || account_has_open(thread->account)) {
		thread_cross(thread, &hit);
		translation->is_accounted = true;
	}
	if (fragment->swaps_context && account_has_open(thread->account))
		thread_cross(thread, &(struct hit){ .position.stack = NO_STACK, .recorded = &state });
	translation->returning = NULL;
}

// What cross_in_general comes to for most crossings.
HOT_PATH void cross_as_usual(struct thread *thread, const struct recorded_crossing *recorded, struct tick_scale *scale)
{
	struct replay_state *replay = &translation_of(thread)->replay;
	const struct fragment *fragment = recorded->fragment;
	uint64_t frame = (recorded->frame ? recorded->frame : recorded->sp + 1) + recorded->position.offset;
	if (fragment->usual == USUAL_RETURN) {
		uint32_t path = fragment->piece->first_path + fragment->piece->path_count;
		replay_add_work(replay, replay_count(replay, path));
		if (replay->simulator)
			replay_simulate(replay, path, recorded->sp);
	}
	const uint64_t *channels = advance_meter(thread, recorded->ticks, scale);
	struct account_thread *account = thread->account;
	if (fragment->usual == USUAL_RETURN
		    ? counted_return(account, channels, frame)
		    : fragment->usual == USUAL_ENTRY &&
			      counted_enter(account, channels,
					    &(struct counted_entry){ fragment->site->actions, frame,
								     recorded->return_address,
								     recorded->position.shared_thread }))
		return;
	counted_cross(account, &(struct crossing){ .stack = recorded->position.stack,
						   .sp = recorded->sp + recorded->position.offset,
						   .frame = frame,
						   .address = fragment->address,
						   .return_address = recorded->return_address,
						   .shared_thread = recorded->position.shared_thread,
						   .is_goroutine = recorded->position.is_goroutine,
						   .actions = fragment->site ? fragment->site->actions : NULL,
						   .action_count = fragment->action_count,
						   .reading.channels = channels });
}

// A return that is also where a call ends is two crossings, with the instruction between them.
HOT_PATH bool is_usual(const struct thread *thread, const struct recorded_crossing *crossing)
{
	const struct fragment *fragment = crossing->fragment;
	const struct stack *stack = thread->account->current;
	return fragment->usual && translation_of(thread)->is_accounted && stack->id == crossing->position.stack &&
	       stack->is_goroutine == crossing->position.is_goroutine &&
	       !(stack->id && arrlen(thread->space->resumptions)) &&
	       (!fragment->site || arrlenu(fragment->site->actions) == fragment->action_count) &&
	       (fragment->usual != USUAL_RETURN || stack->top->frame >= crossing->frame + crossing->position.offset);
}

void crossings_replay(struct thread *thread, uint64_t ticks, const struct record *pause)
{
	struct translation *translation = translation_of(thread);
	const struct summary *summary = account_summary(thread->account);
	struct tick_scale scale = { 0 };
	struct recorded_crossing crossing;
	for (const struct probe_record *record = TAKE(translation->probe);
	     record || (record = replay_to_probe(&translation->replay, pause)); record = NULL) {
		if (UNLIKELY((crossing.ticks = read_word(&record->ticks)) > ticks)) {
			translation->probe = record;
			return;
		}
		if (UNLIKELY(!read_crossing(thread, record, &crossing))) {
			translation->replay.is_damaged = true;
			return;
		}
		// A coroutine may go from thread to thread, so crossings on such stacks are taken in the order of their
		// times.
		if (crossing.position.stack && arrlen(thread->space->threads) > 1)
			trace_drain_others_until(thread, crossing.ticks);
		if (LIKELY(is_usual(thread, &crossing)))
			cross_as_usual(thread, &crossing, &scale);
		else
			cross_in_general(thread, record, &crossing, &scale);
		replay_set_regions(&translation->replay, summary_open_regions(summary));
	}
}
