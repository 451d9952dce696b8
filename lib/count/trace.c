#include "count/trace.h"

#include "base/clock.h"
#include "count/crossings.h"
#include "count/simulation.h"

// A stop takes about a tenth of the time in which a busy thread fills a buffer. A request costs far less, so a thread
// that is heard has more buffers and uses less of each. Many threads use less of theirs too.
enum {
	BLOCK_SIZE = 128 << 10,
	LONGEST_TRACE = 1 << 20,
	HEARD_TRACE = 256 << 10,
	SHORT_TRACE = 128 << 10,
	MANY_THREADS = 16
};
enum { SIMULATED_TRACE = 2 * LONGEST_TRACE }; // Its records are about so much longer.
enum { UNHEARD_BUFFERS = 2, RECORDS_PER_PART = 2048 };
_Static_assert(sizeof(struct thread_block) <= BLOCK_SIZE, "the buffers follow the block");

struct thread_block *trace_block(const struct trace *trace)
{
	return (struct thread_block *)trace->shared.memory;
}

// Without its slack. Only a thread that is heard gets the later ones.
static size_t capacity_of(const struct trace *trace, size_t buffer)
{
	return buffer < UNHEARD_BUFFERS ? trace->capacity : HEARD_TRACE;
}

static size_t buffer_size(const struct trace *trace, size_t buffer)
{
	return capacity_of(trace, buffer) + TRACE_SLACK + 2 * (size_t)LONGEST_RECORD;
}

static size_t buffer_offset(const struct trace *trace, size_t buffer)
{
	size_t large = LESSER(buffer, (size_t)UNHEARD_BUFFERS);
	return BLOCK_SIZE + large * buffer_size(trace, 0) + (buffer - large) * buffer_size(trace, UNHEARD_BUFFERS);
}

static uint8_t *buffer_of(const struct trace *trace)
{
	return trace->shared.memory + buffer_offset(trace, trace->used->index);
}

static void rewind_replay(struct translation *translation)
{
	translation->probe = NULL;
	translation->replay.cursor = (const struct record *)buffer_of(&translation->trace);
	translation->replay.end =
		(const struct record *)(buffer_of(&translation->trace) +
					capacity_of(&translation->trace, translation->trace.used->index) + TRACE_SLACK);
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
		trace->shared.size = buffer_offset(trace, TRACE_BUFFERS);
		if (!shared_map_aside(thread, &trace->shared, 0))
			return false;
		trace_unlearn(trace);
	}
	trace->used_count = 1;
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
	size_t size = buffer_size(&translation->trace, translation->trace.used->index);
	translator_of(thread->space)->replayed += used - unfinished;
	memset(buffer, 0, translation->replay.is_damaged ? size : LESSER(used, size));
	translation->replay.is_damaged = false;
}

bool trace_has_full_buffer(const struct trace *trace)
{
	return trace->used_count > 1;
}

void trace_check_end(struct thread *thread, uint64_t pointer)
{
	struct translation *translation = translation_of(thread);
	const struct shared *shared = &translation->trace.shared;
	uint64_t end = shared->address + (uint64_t)((const uint8_t *)translation->replay.cursor - shared->memory);
	// It may have stopped before it saw that it has a new buffer.
	if (end - pointer <= LONGEST_RECORD ||
	    (pointer == translation->trace.latest_end && !trace_has_full_buffer(&translation->trace) &&
	     (const uint8_t *)translation->replay.cursor == buffer_of(&translation->trace)))
		return;
	translation->replay.is_damaged = true;
	tracee_lose_records(thread->space->tracee);
}

// The replay goes on in the next.
static void leave_buffer(struct thread *thread)
{
	struct trace *trace = &translation_of(thread)->trace;
	trace_check_end(thread, trace->used->end);
	clear_buffer(thread);
	memmove(trace->used, trace->used + 1, --trace->used_count * sizeof *trace->used);
	rewind_replay(translation_of(thread));
}

void trace_close(struct thread *thread)
{
	struct trace *trace = &translation_of(thread)->trace;
	if (!trace->shared.memory)
		return;
	while (trace_has_full_buffer(trace))
		leave_buffer(thread);
	clear_buffer(thread);
	arrput(translator_of(thread->space)->spare, *trace);
	*trace = (struct trace){ 0 };
}

void trace_take_work(struct thread *thread)
{
	meter_take_work(thread->meter, translation_of(thread)->replay.work);
}

static void drain_until(struct thread *thread, uint64_t ticks, size_t most_records);

// It may have a crossing that is earlier than `ticks`, and can be drained.
static bool lags(const struct thread *thread, uint64_t ticks)
{
	const struct translation *translation = translation_of(thread);
	if (!translation || !translation->trace.shared.memory || translation->is_draining)
		return false;
	return translation->probe ? translation->probe->ticks < ticks
				  : translation->replay.cursor->head || trace_has_full_buffer(&translation->trace);
}

static bool others_lag(const struct thread *thread, uint64_t ticks)
{
	FOR_EACH(other, thread->space->threads)
		if (lags(*other, ticks))
			return true;
	return false;
}

static void drain_others_until(struct thread *thread, uint64_t ticks)
{
	FOR_EACH(other, thread->space->threads)
		if (lags(*other, ticks))
			drain_until(*other, ticks, 0);
}

// Unless `most_records` is 0, it takes about so many, and stays in its buffer.
static void drain_until(struct thread *thread, uint64_t ticks, size_t most_records)
{
	struct translation *translation = translation_of(thread);
	struct replay_state *replay = &translation->replay;
	translation->is_draining = true;
	do {
		const struct record *pause = most_records ? replay->cursor + most_records
							  : replay->end + LONGEST_RECORD / sizeof *replay->end + 1;
		crossings_replay(thread, ticks, pause, &(struct other_threads){ others_lag, drain_others_until });
		if (replay->is_damaged)
			tracee_lose_records(thread->space->tracee);
		if (translation->probe || replay->cursor >= pause || !trace_has_full_buffer(&translation->trace))
			break;
		leave_buffer(thread);
	} while (!most_records);
	translation->is_draining = false;
	if (!most_records)
		replay_settle(replay);
	trace_take_work(thread);
	if (recent_counts_are_full(&replay->run->recent))
		block_counts_take_recent(replay->run);
}

void trace_drain(struct thread *thread)
{
	drain_until(thread, UINT64_MAX, 0);
}

void trace_drain_part(struct thread *thread)
{
	drain_until(thread, UINT64_MAX, RECORDS_PER_PART);
}

void trace_drain_others(struct thread *thread)
{
	if (thread->space->is_go || thread->space->stacks)
		drain_others_until(thread, UINT64_MAX);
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
		replay_count_steps(replay, fragment->piece->first_path + fragment->piece->path_count, steps);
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

// Of the last buffer that is in use.
static uint64_t start_of(const struct trace *trace)
{
	return trace->shared.address + buffer_offset(trace, trace->used[trace->used_count - 1].index);
}

void trace_shorten(struct thread *thread, size_t size)
{
	struct trace *trace = &translation_of(thread)->trace;
	struct thread_block *block = trace_block(trace);
	block->limit = trace->limit = start_of(trace) + size;
	block->negated_limit = -trace->limit;
	block->probe_limit = trace->limit + TRACE_SLACK / 4;
}

static uint64_t set_limit(struct thread *thread)
{
	struct trace *trace = &translation_of(thread)->trace;
	trace_shorten(thread, arrlen(thread->space->threads) > MANY_THREADS ? SHORT_TRACE
			      : translation_of(thread)->is_heard
				      ? HEARD_TRACE
				      : capacity_of(trace, trace->used[trace->used_count - 1].index));
	return start_of(trace);
}

bool trace_is_empty(const struct thread *thread)
{
	const struct translation *translation = translation_of(thread);
	return !translation->trace.latest_end &&
	       (const uint8_t *)translation->replay.cursor == buffer_of(&translation->trace);
}

uint64_t trace_restart(struct thread *thread)
{
	struct translation *translation = translation_of(thread);
	clear_buffer(thread);
	translation->trace.used->index = 0;
	rewind_replay(translation);
	translation->trace.latest_end = 0;
	trace_block(&translation->trace)->request.kind = REQUEST_NONE;
	return set_limit(thread);
}

// The lowest that is free, so that few are ever touched.
static size_t free_buffer(const struct trace *trace)
{
	unsigned taken = 0;
	for (size_t i = 0; i < trace->used_count; i++)
		taken |= 1U << trace->used[i].index;
	return (size_t)__builtin_ctz(~taken);
}

bool trace_has_room(const struct trace *trace, uint64_t pointer)
{
	return pointer >= start_of(trace) && pointer < trace->limit;
}

uint64_t trace_continue(struct thread *thread, uint64_t pointer)
{
	struct trace *trace = &translation_of(thread)->trace;
	if (pointer == trace->latest_end) // It gave up waiting just as it was answered.
		return start_of(trace);
	if (trace_has_room(trace, pointer))
		return pointer;
	if (trace->used_count >= (translation_of(thread)->is_heard ? TRACE_BUFFERS : UNHEARD_BUFFERS))
		return 0;
	trace->latest_end = trace->used[trace->used_count - 1].end = pointer;
	trace->used[trace->used_count].index = free_buffer(trace);
	trace->used_count++;
	return set_limit(thread);
}
