#include "count/trace.h"

#include "base/clock.h"
#include "count/crossings.h"
#include "count/simulation.h"

// A stop takes about a tenth of the time in which a busy thread fills a buffer. Many threads each use less of theirs.
enum { BLOCK_SIZE = 128 << 10, LONGEST_TRACE = 1 << 20, SHORT_TRACE = 128 << 10, MANY_THREADS = 16 };
enum { SIMULATED_TRACE = 4 * LONGEST_TRACE }; // Its records are about so much longer.
_Static_assert(sizeof(struct thread_block) <= BLOCK_SIZE, "the buffers follow the block");

struct thread_block *trace_block(const struct trace *trace)
{
	return (struct thread_block *)trace->shared.memory;
}

static size_t buffer_size(const struct trace *trace)
{
	return trace->capacity + TRACE_SLACK + 2 * (size_t)LONGEST_RECORD;
}

static size_t buffer_offset(const struct trace *trace, unsigned buffer)
{
	return BLOCK_SIZE + buffer * buffer_size(trace);
}

static uint8_t *buffer_of(const struct trace *trace)
{
	return trace->shared.memory + buffer_offset(trace, trace->buffer);
}

static void rewind_replay(struct translation *translation)
{
	translation->replay.cursor = (const struct record *)buffer_of(&translation->trace);
	translation->replay.end =
		(const struct record *)(buffer_of(&translation->trace) + translation->trace.capacity + TRACE_SLACK);
}

void trace_unlearn(struct trace *trace)
{
	uint64_t *words = trace_block(trace)->known_words;
	if (trace->has_learned)
		memset(words, 0, sizeof trace_block(trace)->known_words);
	trace->has_learned = false;
	words[0] = words[1] = UINT64_MAX; // The places of 0.
}

void trace_learn(struct trace *trace, uint64_t word)
{
	uint64_t *words = trace_block(trace)->known_words;
	size_t index = known_word_index(word);
	if (words[index] == word || words[index ^ 1] == word || !word)
		return;
	words[index ^ 1] = words[index] ? words[index] : words[index ^ 1];
	words[index] = word;
	trace->has_learned = true;
}

bool trace_open(struct thread *thread)
{
	struct translation *translation = translation_of(thread);
	struct trace *trace = &translation->trace;
	if (arrlen(translator_of(thread->space)->spare)) {
		*trace = arrpop(translator_of(thread->space)->spare);
	} else {
		trace->capacity = count_engine_of(thread)->simulates ? SIMULATED_TRACE : LONGEST_TRACE;
		trace->shared.size = buffer_offset(trace, 2);
		if (!shared_map_aside(thread, &trace->shared, 0))
			return false;
		trace_unlearn(trace);
	}
	rewind_replay(translation);
	return true;
}

// A record that was never finished may lie beyond the last.
static void clear_buffer(struct thread *thread)
{
	struct translation *translation = translation_of(thread);
	uint8_t *buffer = buffer_of(&translation->trace);
	size_t unfinished = count_engine_of(thread)->simulates ? LONGEST_RECORD : 2 * sizeof(struct probe_record),
	       used = (size_t)((const uint8_t *)translation->replay.cursor - buffer) + unfinished;
	size_t size = buffer_size(&translation->trace);
	memset(buffer, 0, translation->replay.is_damaged ? size : LESSER(used, size));
	translation->replay.is_damaged = false;
}

void trace_close(struct thread *thread)
{
	struct trace *trace = &translation_of(thread)->trace;
	if (!trace->shared.memory)
		return;
	clear_buffer(thread);
	arrput(translator_of(thread->space)->spare, *trace);
	*trace = (struct trace){ 0 };
}

void trace_take_work(struct thread *thread)
{
	uint64_t *work = translation_of(thread)->replay.work;
	meter_add_work(thread->meter, work);
	memset(work, 0, WORK_COUNT * sizeof *work);
}

static void drain_until(struct thread *thread, uint64_t ticks);

static void drain_others_until(struct thread *thread, uint64_t ticks)
{
	FOR_EACH(other, thread->space->threads) {
		const struct translation *translation = translation_of(*other);
		if (translation && translation->trace.shared.memory && !translation->is_draining &&
		    (translation->has_probe ? translation->probe.ticks < ticks : translation->replay.cursor->head))
			drain_until(*other, ticks);
	}
}

// A coroutine may go from thread to thread, so crossings on such stacks are taken in the order of their times.
static void drain_until(struct thread *thread, uint64_t ticks)
{
	struct translation *translation = translation_of(thread);
	struct tick_scale scale = { 0 };
	struct hit hit = { 0 };
	translation->is_draining = true;
	while (translation->has_probe || replay_to_probe(&translation->replay, &translation->probe)) {
		if ((translation->has_probe = translation->probe.ticks > ticks))
			break;
		trace_take_work(thread);
		const struct fragment *fragment = crossings_read(thread, &translation->probe, &hit);
		translation->replay.is_damaged |= !fragment;
		if (!fragment)
			break;
		if (hit.position.stack && arrlen(thread->space->threads) > 1)
			drain_others_until(thread, translation->probe.ticks);
		crossings_account(thread, fragment, &translation->probe, &hit, &scale);
	}
	translation->is_draining = false;
	trace_take_work(thread);
	replay_tidy(&translation->replay);
	if (translation->replay.is_damaged)
		tracee_lose_records(thread->space->tracee);
}

void trace_drain(struct thread *thread)
{
	drain_until(thread, UINT64_MAX);
}

void trace_drain_others(struct thread *thread)
{
	if (thread->space->is_go || thread->space->stacks)
		drain_others_until(thread, UINT64_MAX);
}

void trace_check_end(struct thread *thread, uint64_t pointer)
{
	struct translation *translation = translation_of(thread);
	const struct shared *shared = &translation->trace.shared;
	uint64_t end = shared->address + (uint64_t)((const uint8_t *)translation->replay.cursor - shared->memory);
	if (end - pointer <= LONGEST_RECORD)
		return;
	translation->replay.is_damaged = true;
	tracee_lose_records(thread->space->tracee);
}

void trace_add_unfinished(struct thread *thread, const struct fragment *fragment, const struct fragment_place *place,
			  const struct regs *regs, uint64_t steps)
{
	struct replay_state *replay = &translation_of(thread)->replay;
	struct path_table *paths = &replay->run->paths;
	struct record *record = (struct record *)replay->cursor;
	if (replay->is_damaged || replay->cursor >= replay->end)
		return;
	if (!place->path.length && place->is_repeating) {
		replay_arrive(replay, fragment->piece->first_path);
		replay_count(replay, fragment->piece->first_path + fragment->piece->path_count, steps, true);
		replay_simulate_steps(replay, fragment->piece->first_path + 1, steps);
		trace_take_work(thread);
	}
	if (!place->path.length || place->is_recorded)
		return;
	uint32_t path = paths_find(paths, fragment->piece, place->path, false), kind = paths->facts[path].kind;
	if (kind == RECORD_JUMP)
		record->sp = (uint32_t)arch_sp(regs);
	if (kind == RECORD_REPEAT)
		memcpy(record + 1, &steps, sizeof steps);
	if (replay->simulator) // The next instruction may have stored an address where the next record would begin.
		record[simulation_model(paths, path)->length].head = 0;
	record->head = path << RECORD_KIND_BITS | kind;
	trace_drain(thread);
}

static uint64_t set_limit(struct thread *thread, unsigned buffer)
{
	struct trace *trace = &translation_of(thread)->trace;
	uint64_t start = trace->shared.address + buffer_offset(trace, buffer);
	trace_block(trace)->limit =
		start + (arrlen(thread->space->threads) > MANY_THREADS ? SHORT_TRACE : trace->capacity);
	trace_block(trace)->negated_limit = -trace_block(trace)->limit;
	return start;
}

uint64_t trace_restart(struct thread *thread)
{
	struct translation *translation = translation_of(thread);
	clear_buffer(thread);
	rewind_replay(translation);
	return set_limit(thread, translation->trace.buffer);
}

uint64_t trace_begin_switch(struct thread *thread)
{
	return set_limit(thread, !translation_of(thread)->trace.buffer);
}

void trace_finish_switch(struct thread *thread, uint64_t pointer)
{
	struct translation *translation = translation_of(thread);
	trace_drain(thread);
	trace_check_end(thread, pointer);
	clear_buffer(thread);
	translation->trace.buffer = !translation->trace.buffer;
	rewind_replay(translation);
}
