#include "count/crossings.h"

#include "account/counted.h"
#include "base/clock.h"
#include "tracee/goroutine.h"
#include "tracee/hit.h"
#include "tracee/resumptions.h"
#include "tracee/stacks.h"

enum { SCALE_BITS = 40 };
enum { USUAL_EVENTS = 3 }; // Loops over so many are unrolled. A simulation has more.

// What stays the same from one crossing to the next.
struct crossing_reader {
	struct thread *thread;
	struct translation *translation;
	struct account_thread *account;
	struct summary *summary;
	const struct fragment *fragments; // array
	const struct other_threads *others;
	struct meter_advance meter;
	// From the CPU's clock to CLOCK_MONOTONIC, for so many ticks since the thread was resumed. It has SCALE_BITS
	// after the point.
	uint64_t scaled_ticks, nanoseconds_each;
	// A crossing between these is on the stack of the latest, and may be usual. It is empty if that is not known.
	struct span stack;
	struct position position;
};

// The thread could change a record, so each word is read once.
HOT_PATH uint64_t read_word(const uint64_t *word)
{
	return *(const volatile uint64_t *)word;
}

// The thread may be running.
static void measure_scale(struct crossing_reader *reader)
{
	reader->scaled_ticks = GREATER(arch_ticks() - reader->translation->resumed_ticks, UINT64_C(1));
	reader->nanoseconds_each =
		(uint64_t)(((unsigned __int128)(clock_now() - reader->translation->resumed_at) << SCALE_BITS) /
			   reader->scaled_ticks);
}

HOT_PATH uint64_t time_at(struct crossing_reader *reader, const struct translation *translation, uint64_t ticks)
{
	uint64_t elapsed = ticks - translation->resumed_ticks;
	if (UNLIKELY(elapsed > reader->scaled_ticks)) {
		measure_scale(reader);
		elapsed = LESSER(excess(ticks, translation->resumed_ticks), reader->scaled_ticks);
	}
	uint64_t time = translation->resumed_at +
			(uint64_t)((unsigned __int128)elapsed * reader->nanoseconds_each >> SCALE_BITS);
	return GREATER(time, translation->crossed_at);
}

HOT_PATH void advance_meter(struct crossing_reader *reader, struct translation *translation, uint64_t time)
{
	meter_step(reader->meter, time, time - translation->crossed_at, translation->replay.work);
	translation->crossed_at = time;
	translation->crossings++;
}

// 0 if it is not awaited. No probe can be planted in code that belongs to no file.
HOT_PATH uint64_t find_return_address(struct thread *thread, const struct fragment *fragment,
				      const struct probe_record *record)
{
	uint64_t address = fragment->shape.awaits_return ? read_word(&record->return_address) : 0;
	return address && breakpoint_at(thread->space, address) ? address : 0;
}

// Also sets *extent to the part of the stack that is known. False if the record cannot be true.
static bool find_position(struct thread *thread, const struct fragment *fragment, const struct probe_record *record,
			  struct hit *hit, struct span *extent)
{
	if (fragment->shape.needs_goroutine) {
		struct goroutine g = { .stack = { read_word(&record->stack_start), read_word(&record->stack_end) },
				       .c_guard = record->c_guard };
		hit->position =
			(struct position){ read_word(&record->goroutine), GOROUTINE_TOP - g.stack.end, true, true };
		*extent = g.stack;
		if (!hit->position.stack || hit->position.stack == NO_STACK)
			return false;
		if (goroutine_runs_at(&g, hit->sp, thread->space->has_c_library))
			return true;
	}
	uint64_t high = call_stacks_high(&translation_of(thread)->replay.calls, hit->sp) + sizeof(uint64_t);
	hit->position = stack_position_below(thread, hit->sp, high);
	*extent = stack_extent(thread, hit->sp);
	return true;
}

// The thread that got the signal would stop here, but its goroutine or coroutine may go on on another.
static bool has_resumed(struct thread *thread, const struct hit *hit)
{
	return hit->position.stack && arrlen(thread->space->resumptions) &&
	       resumptions_take(thread, hit->position.stack, hit->sp + hit->position.offset, hit->address);
}

// Returns whether the account has had it.
static bool account_for(struct thread *thread, const struct fragment *fragment, const struct probe_record *record,
			struct hit *hit)
{
	struct translation *translation = translation_of(thread);
	struct insn insn;
	struct regs regs;
	struct recorded_state state = { &regs, record->return_address };
	bool crosses = hit->site || account_has_open(thread->account);
	if (fragment->shape.needs_flags) {
		piece_decode(fragment->piece, fragment->bias, 1, &insn);
		hit->jump_taken = arch_recorded_branch_taken(&insn, (uint32_t)record->flags);
	}
	if (fragment->shape.needs_values)
		arch_regs_from_record(&fragment->shape, record, &regs);
	hit->recorded = &state;
	translation->returning = fragment->piece;
	translation->returning_sp = hit->sp;
	if (crosses)
		thread_cross(thread, hit);
	if (fragment->swaps_context && account_has_open(thread->account))
		thread_cross(thread, &(struct hit){ .position.stack = NO_STACK, .recorded = &state });
	translation->returning = NULL;
	hit->recorded = NULL;
	return crosses && !fragment->swaps_context;
}

// A coroutine may go from thread to thread, so crossings on such stacks are taken in the order of their times.
HOT_PATH void order_among_threads(const struct crossing_reader *reader, struct position position, uint64_t ticks)
{
	if (position.stack && arrlen(reader->thread->space->threads) > 1)
		reader->others->drain(reader->thread, ticks);
}

// False if the record cannot be true.
static __attribute__((noinline)) bool cross_in_general(struct crossing_reader *reader,
						       const struct probe_record *record, uint64_t ticks)
{
	struct thread *thread = reader->thread;
	size_t id = *(const volatile uint32_t *)&record->fragment;
	if (id >= arrlenu(reader->fragments))
		return false;
	const struct fragment *fragment = &reader->fragments[id];
	struct hit hit = { .site = fragment->site, .address = fragment->address, .sp = read_word(&record->sp) };
	struct span extent;
	if (fragment->shape.probe != PROBE_RECORDS || hit.sp >> 56 ||
	    !find_position(thread, fragment, record, &hit, &extent))
		return false;
	hit.frame = hit_frame(fragment->site, hit.sp, record->fp);
	hit.return_address = find_return_address(thread, fragment, record);
	order_among_threads(reader, hit.position, ticks);
	advance_meter(reader, reader->translation, time_at(reader, reader->translation, ticks));
	bool is_settled = !has_resumed(thread, &hit) && account_for(thread, fragment, record, &hit) &&
			  reader->account->counted_events &&
			  !(hit.position.stack && resumptions_await(thread->space, hit.position.stack));
	reader->stack = is_settled && !(extent.end >> 56) ? extent : (struct span){ 0 };
	reader->position = hit.position;
	return true;
}

HOT_PATH bool is_on_same_stack(const struct crossing_reader *reader, const struct fragment *fragment,
			       const struct probe_record *record, uint64_t sp)
{
	if (UNLIKELY(fragment->shape.needs_goroutine != reader->position.is_goroutine))
		return false;
	return span_holds(reader->stack, sp) &&
	       (!fragment->shape.needs_goroutine ||
		(record->goroutine == reader->position.stack && record->stack_end == reader->stack.end));
}

static __attribute__((noinline)) void apply_actions(struct crossing_reader *reader, const struct fragment *fragment,
						    uint64_t sp, uint64_t frame, uint64_t return_address,
						    bool has_passed)
{
	struct crossing crossing = { .stack = reader->position.stack,
				     .sp = sp + reader->position.offset,
				     .frame = frame,
				     .address = fragment->address,
				     .return_address = return_address,
				     .shared_thread = reader->position.shared_thread,
				     .is_goroutine = reader->position.is_goroutine,
				     .actions = fragment->site ? fragment->site->actions : NULL,
				     .action_count = fragment->site ? arrlenu(fragment->site->actions) : 0,
				     .reading.channels = reader->meter.channels };
	if (has_passed)
		account_apply(reader->account, &crossing);
	else
		account_cross(reader->account, &crossing);
}

// What is read of the record of a usual crossing.
struct usual_record {
	const struct fragment *fragment; // NULL if it is not one.
	uint64_t ticks, sp, frame;
};

HOT_PATH struct usual_record read_usual(const struct crossing_reader *reader, const struct probe_record *record)
{
	size_t id = *(const volatile uint32_t *)&record->fragment;
	struct usual_record usual = { .ticks = read_word(&record->ticks), .sp = read_word(&record->sp) };
	if (UNLIKELY(id >= stbds_header(reader->fragments)->length))
		return usual;
	const struct fragment *fragment = &reader->fragments[id];
	usual.frame = (fragment->shape.uses_fp ? record->fp : usual.sp) + (uint64_t)(int64_t)fragment->frame_offset +
		      reader->position.offset;
	usual.fragment =
		LIKELY(fragment->usual && is_on_same_stack(reader, fragment, record, usual.sp)) ? fragment : NULL;
	return usual;
}

// It belongs before its crossing.
HOT_PATH void count_return(struct replay_state *replay, const struct usual_record *usual)
{
	uint32_t path = usual->fragment->piece->first_path + usual->fragment->piece->path_count;
	replay_add_work(replay, replay_count(replay, path));
	if (UNLIKELY(replay->simulator))
		replay_simulate(replay, path, usual->sp);
}

HOT_PATH bool is_plain_entry(const struct crossing_reader *reader, const struct usual_record *usual)
{
	return usual->fragment->usual == USUAL_ENTRY && reader->account->current->top->frame > usual->frame &&
	       stbds_header(usual->fragment->site->actions)->length == 1;
}

// What cross_in_general comes to for most crossings.
HOT_PATH void cross_as_usual(struct crossing_reader *reader, struct translation *translation,
			     const struct usual_record *usual, const struct probe_record *record, size_t events)
{
	struct account_thread *account = reader->account;
	const struct fragment *fragment = usual->fragment;
	if (fragment->usual == USUAL_RETURN)
		count_return(&translation->replay, usual);
	advance_meter(reader, translation, time_at(reader, translation, usual->ticks));
	bool passes = counted_may_pass(account, reader->meter.channels[CHANNEL_TIME]);
	if (LIKELY(passes))
		counted_pass(account, reader->meter.channels, NULL, events);
	if (LIKELY(passes) && fragment->usual == USUAL_RETURN) {
		counted_return(account, reader->summary, usual->frame, events);
		return;
	}
	uint64_t return_address = find_return_address(reader->thread, fragment, record);
	if (LIKELY(passes && is_plain_entry(reader, usual)))
		counted_enter(account, reader->summary,
			      &(struct crossing){ .frame = usual->frame,
						  .return_address = return_address,
						  .shared_thread = reader->position.shared_thread,
						  .actions = fragment->site->actions },
			      events);
	else
		apply_actions(reader, fragment, usual->sp, usual->frame, return_address, passes);
}

// Most calls have no crossing inside them. So an entry is held back where it can be, in case its return comes next.
struct held_entry {
	struct region_sums *sums;
	uint64_t work[WORK_FIRST_SIMULATED]; // Until the entry.
	uint32_t outer_set;
};

// False if it cannot be.
HOT_PATH bool hold_entry(const struct crossing_reader *reader, struct replay_state *replay,
			 const struct usual_record *entry, struct held_entry *held)
{
	if (!is_plain_entry(reader, entry))
		return false;
	uint32_t region = entry->fragment->site->actions->region;
	uint64_t hash = summary_set_with(reader->summary, region);
	uintptr_t set = hash ? (uintptr_t)address_map_get(&replay->run->recent.sets_by_hash, hash) : 0;
	if (!set || !(held->sums = counted_sums_for_innermost(reader->account, region)))
		return false;
#pragma GCC unroll 4
	for (size_t i = 0; i < WORK_FIRST_SIMULATED; i++)
		held->work[i] = replay->work[i];
	held->outer_set = replay->calls.set;
	replay_enter_set(replay, (uint32_t)set);
	return true;
}

// False, with nothing done, unless `next` is the return of the held entry.
HOT_PATH bool cross_innermost(struct crossing_reader *reader, struct translation *translation,
			      const struct usual_record *entry, const struct held_entry *held,
			      const struct usual_record *next)
{
	struct replay_state *replay = &translation->replay;
	if (!next->fragment || next->fragment->usual != USUAL_RETURN || next->frame != entry->frame ||
	    (reader->position.stack && reader->others->lag(reader->thread, next->ticks)))
		return false;
	uint64_t end = time_at(reader, translation, next->ticks), start = time_at(reader, translation, entry->ticks);
	uint64_t changes[FIRST_EVENT_CHANNEL + USUAL_EVENTS];
	memset(changes + FIRST_EVENT_CHANNEL, 0, USUAL_EVENTS * sizeof *changes);
	if (UNLIKELY(!counted_may_pass(reader->account,
				       reader->meter.channels[CHANNEL_TIME] + end - translation->crossed_at)))
		return false;
	count_return(replay, next);
#pragma GCC unroll 4
	for (size_t i = 0; i < WORK_FIRST_SIMULATED; i++)
		changes[reader->meter.work[i]] = replay->work[i] - held->work[i];
	struct innermost_call call = { held->sums, excess(end, start), changes, reader->position.shared_thread };
	advance_meter(reader, translation, end);
	translation->crossings++;
	counted_pass(reader->account, reader->meter.channels, &call, USUAL_EVENTS);
	counted_add_innermost(reader->account, &call, USUAL_EVENTS);
	replay_enter_set(replay, held->outer_set);
	return true;
}

// Leaves `replay` with the work until the entry, and `held` with the work since.
HOT_PATH void split_work(struct replay_state *replay, struct held_entry *held)
{
#pragma GCC unroll 4
	for (size_t i = 0; i < WORK_FIRST_SIMULATED; i++) {
		uint64_t since = replay->work[i] - held->work[i];
		replay->work[i] = held->work[i];
		held->work[i] = since;
	}
}

// Returns the next record that has yet to be accounted for, or NULL.
HOT_PATH const struct probe_record *cross_held(struct crossing_reader *reader, const struct usual_record *entry,
					       const struct probe_record *record, struct held_entry *held,
					       uint64_t most_ticks, const struct record *pause)
{
	struct translation *translation = reader->translation;
	const struct probe_record *next = replay_to_near_probe(&translation->replay, pause);
	struct usual_record after = next ? read_usual(reader, next) : (struct usual_record){ 0 };
	if (after.ticks <= most_ticks && cross_innermost(reader, translation, entry, held, &after))
		return replay_to_near_probe(&translation->replay, pause);
	split_work(&translation->replay, held);
	cross_as_usual(reader, translation, entry, record, USUAL_EVENTS);
	memcpy(translation->replay.work, held->work, sizeof held->work);
	return next;
}

// Returns one that is later than `most_ticks`, or NULL.
HOT_PATH const struct probe_record *cross_from(struct crossing_reader *reader, const struct probe_record *record,
					       uint64_t most_ticks, const struct record *pause, size_t events)
{
	struct replay_state *replay = &reader->translation->replay;
	struct held_entry held;
	while (record) {
		struct usual_record usual = read_usual(reader, record);
		if (UNLIKELY(usual.ticks > most_ticks))
			break;
		if (usual.fragment)
			order_among_threads(reader, reader->position, usual.ticks);
		if (!replay->simulator && events == USUAL_EVENTS && usual.fragment &&
		    hold_entry(reader, replay, &usual, &held)) {
			record = cross_held(reader, &usual, record, &held, most_ticks, pause);
			continue;
		}
		// A return that is also where a call ends is two crossings, with the instruction between them.
		if (LIKELY(usual.fragment && (usual.fragment->usual != USUAL_RETURN ||
					      reader->account->current->top->frame >= usual.frame)))
			cross_as_usual(reader, reader->translation, &usual, record, events);
		else if ((replay->is_damaged = !cross_in_general(reader, record, usual.ticks)))
			return NULL;
		replay_set_regions(replay, summary_open_regions(reader->summary));
		record = replay_to_near_probe(replay, pause);
	}
	return record;
}

void crossings_replay(struct thread *thread, uint64_t ticks, const struct record *pause,
		      const struct other_threads *others)
{
	struct translation *translation = translation_of(thread);
	const struct probe_record *record =
		translation->probe ? translation->probe : replay_to_probe(&translation->replay, pause);
	if (!record)
		return;
	replay_settle(&translation->replay);
	struct crossing_reader reader = { .thread = thread,
					  .translation = translation,
					  .account = thread->account,
					  .summary = account_summary(thread->account),
					  .fragments = cache_fragments(translator_of(thread->space)->cache),
					  .others = others,
					  .meter = meter_begin_advance(thread->meter) };
	uint64_t crossings = translation->crossings;
	translation->probe = thread->account->counted_events == USUAL_EVENTS
				     ? cross_from(&reader, record, ticks, pause, USUAL_EVENTS)
				     : cross_from(&reader, record, ticks, pause, thread->account->counted_events);
	if (translation->crossings != crossings)
		meter_end_advance(thread->meter, translation->crossed_at);
}
