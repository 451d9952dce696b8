#include "count/crossings.h"

#include "base/clock.h"
#include "tracee/goroutine.h"
#include "tracee/resumptions.h"
#include "tracee/stacks.h"

// It is written in place, as copying a returned one stalls on every crossing.
static void find_position(struct thread *thread, const struct fragment *fragment, const struct probe_record *record,
			  struct position *out)
{
	struct goroutine g = { .stack = { record->stack_start, record->stack_end }, .c_guard = record->c_guard };
	if (fragment->shape.needs_goroutine && goroutine_runs_at(&g, record->sp, thread->space->has_c_library))
		*out = (struct position){ record->goroutine, GOROUTINE_TOP - g.stack.end, true, true };
	else if (!thread->space->stacks && record->sp >= thread->own_stack.start && record->sp <= thread->own_stack.end)
		*out = (struct position){ 0 };
	else
		*out = stack_position_below(thread, record->sp,
					    call_stacks_high(&translation_of(thread)->replay.own->calls, record->sp) +
						    sizeof(uint64_t));
}

const struct fragment *crossings_read(struct thread *thread, const struct probe_record *record, struct hit *hit)
{
	const struct fragment *fragment = cache_fragment(translator_of(thread->space)->cache, record->fragment);
	if (!fragment || fragment->shape.probe != PROBE_RECORDS || record->sp >> 56 ||
	    (fragment->shape.needs_goroutine && (!record->goroutine || record->goroutine == NO_STACK)))
		return NULL;
	// No probe can be planted in code that belongs to no file.
	bool is_watched = fragment->shape.awaits_return && breakpoint_at(thread->space, record->return_address);
	hit->site = fragment->site;
	hit->address = fragment->address;
	find_position(thread, fragment, record, &hit->position);
	hit->sp = record->sp;
	hit->frame = hit_frame(fragment->site, record->sp, record->fp);
	hit->return_address = is_watched ? record->return_address : 0;
	hit->jump_taken = false;
	return fragment;
}

static void advance_clock(struct thread *thread, uint64_t ticks, struct tick_scale *scale)
{
	struct translation *translation = translation_of(thread);
	ticks = excess(ticks, translation->resumed_ticks);
	if (ticks > scale->ticks) { // The thread may be running.
		scale->ticks = GREATER(arch_ticks() - translation->resumed_ticks, UINT64_C(1));
		scale->nanoseconds_each = (double)(clock_now() - translation->resumed_at) / (double)scale->ticks;
	}
	uint64_t time = translation->resumed_at +
			(uint64_t)((double)LESSER(ticks, scale->ticks) * scale->nanoseconds_each),
		 duration = excess(time, translation->crossed_at);
	meter_advance(thread->meter, translation->crossed_at += duration, duration);
}

// The thread that got the signal would stop here, but its goroutine or coroutine may go on on another.
static bool has_resumed(struct thread *thread, const struct hit *hit)
{
	return hit->position.stack && arrlen(thread->space->resumptions) &&
	       resumptions_take(thread, hit->position.stack, hit->sp + hit->position.offset, hit->address);
}

void crossings_account(struct thread *thread, const struct fragment *fragment, const struct probe_record *record,
		       struct hit *hit, struct tick_scale *scale)
{
	struct translation *translation = translation_of(thread);
	struct insn insn;
	struct regs regs;
	struct recorded_state state = { &regs, record->return_address };
	advance_clock(thread, record->ticks, scale);
	translation->crossings++;
	if (has_resumed(thread, hit))
		return;
	if (fragment->shape.needs_flags) {
		piece_decode(fragment->piece, fragment->bias, 1, &insn);
		hit->jump_taken = arch_recorded_branch_taken(&insn, record->flags);
	}
	if (thread->account->details_at)
		arch_regs_from_record(&fragment->shape, record, &regs);
	hit->recorded = &state;
	translation->returning = fragment->piece;
	if (hit->site || account_has_open(thread->account))
		thread_cross(thread, hit);
	if (fragment->swaps_context && account_has_open(thread->account))
		thread_cross(thread, &(struct hit){ .position.stack = NO_STACK, .recorded = &state });
	translation->returning = NULL;
	replay_set_regions(&translation->replay, thread_open_regions(thread));
}
