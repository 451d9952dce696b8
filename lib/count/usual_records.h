// The loop through which nearly all of a trace passes. It counts paths, and follows the calls, returns and jumps that
// go as most do.
#pragma once

#include "count/replay_state.h"

enum { KIND_MASK = (1 << RECORD_KIND_BITS) - 1, PATH_MASK = (1 << RECORD_LENGTH_SHIFT) - 1 - KIND_MASK };
enum { RECORDS_AHEAD = 128 }; // The trace comes from another core's cache.

// The thread may be writing there. Its stores come in order, and the head of a record is the last.
HOT_PATH uint32_t head_of(const struct record *record)
{
	return *(const volatile uint32_t *)&record->head;
}

// `key` is a head with only its path.
HOT_PATH struct path_digest *digest_of(struct path_digest *digests, size_t key)
{
	return (struct path_digest *)((uint64_t *)digests + key / 4);
}
_Static_assert(sizeof(struct path_digest) == 2 * sizeof(uint64_t) && RECORD_KIND_BITS == 3, "digest_of scales by 2");

// NULL unless it is at its first place.
HOT_PATH struct context_edge *known_edge(const struct call_tree *tree, uint32_t from, uint32_t function)
{
	struct context_edge *edge = &tree->edges[edge_place(edge_key(from, function)) & tree->edge_mask];
	return LIKELY(edge->key == edge_key(from, function)) ? edge : NULL;
}

// These three return the top frame, or NULL for a transfer that is not usual.
HOT_PATH struct call_frame *follow_call(struct replay_state *replay, struct call_frame *top, uint32_t head, uint32_t sp,
					uint32_t function)
{
	struct context_edge *edge = known_edge(replay->calls.tree, top->context, function);
	if (UNLIKELY(!edge || top->sp - sp >= LARGEST_USUAL_FRAME || top == replay->calls.last_spare))
		return NULL;
	edge->calls++;
	top++;
	top->sp = sp - (uint32_t)sizeof(uint64_t);
	top->site = head >> RECORD_KIND_BITS;
	top->context = edge->to;
	top->function = function;
	top->before_jump = top->is_glue = 0;
	return top;
}

HOT_PATH struct call_frame *follow_return(const struct replay_state *replay, struct call_frame *top, uint32_t sp,
					  uint32_t function)
{
	return LIKELY(sp == top->sp && top != replay->calls.settled && top[-1].function == function) ? top - 1 : NULL;
}

HOT_PATH struct call_frame *follow_jump(struct replay_state *replay, struct call_frame *top, uint32_t sp,
					size_t arrival, uint32_t function)
{
	if (top->function == function)
		return LIKELY(top->sp - sp < LARGEST_USUAL_FRAME) ? top : NULL;
	struct context_edge *edge = known_edge(replay->calls.tree, top->context, function);
	if (UNLIKELY(!edge || sp != top->sp || top->is_glue ||
		     (top->before_jump && !(replay->calls.paths->facts[arrival].flags & PATH_AT_ENTRY))))
		return NULL;
	edge->calls++;
	top->before_jump = top->context;
	top->context = edge->to;
	top->function = function;
	return top;
}

// Returns the first record that it has not taken: one at `end`, one of another kind, or one after a transfer that it
// has left pending. None may be pending at first. It counts in the digests unless it is given `sparse`, and then also
// stops at a path whose count has no memory yet.
HOT_PATH const struct record *usual_records_replay(struct replay_state *replay, const struct record *record,
						   const struct record *end, const struct sparse_counts *sparse)
{
	struct path_digest *digests = replay->calls.paths->digests;
	const size_t known = stbds_header(digests)->length << RECORD_KIND_BITS;
	uint64_t *instructions = replay->calls.tree->instructions, work = 0;
	struct call_frame *top = replay->calls.top;
	uint32_t credited = 0;
	for (size_t head = head_of(record); record < end;) {
		size_t key = head & ~(size_t)KIND_MASK;
		if (UNLIKELY(key - 1 >= known - 1 || head & RECORD_REPEAT))
			break;
		struct path_digest *digest = digest_of(digests, key);
		uint64_t *count = sparse ? sparse_counts_find(sparse, (uint32_t)(key >> RECORD_KIND_BITS)) : NULL;
		if (UNLIKELY(sparse && !count))
			break;
		sparse ? ++*count : ++digest->count;
		work += digest->work;
		size_t former = head;
		head = head_of(++record);
		if (!(former & KIND_MASK))
			continue;
		__builtin_prefetch(record + RECORDS_AHEAD);
		instructions[top->context] += (uint32_t)work - credited;
		credited = (uint32_t)work;
		size_t arrival = head & PATH_MASK;
		uint32_t sp = record[-1].sp - replay->calls.origin,
			 function = LIKELY(arrival < known) ? digest_of(digests, arrival)->function : UINT32_MAX;
		struct call_frame *next =
			!(former & RECORD_RETURN) ? follow_call(replay, top, (uint32_t)former, sp, function)
			: !(former & RECORD_CALL) ? follow_return(replay, top, sp, function)
						  : follow_jump(replay, top, sp, arrival >> RECORD_KIND_BITS, function);
		if (UNLIKELY(!next)) {
			uint32_t path = (uint32_t)(former >> RECORD_KIND_BITS);
			replay->pending =
				(struct transfer_record){ replay->calls.paths->facts[path].kind, path, record[-1].sp };
			break;
		}
		top = next;
	}
	instructions[top->context] += (uint32_t)work - credited;
	replay->calls.top = top;
	replay_add_work(replay, work);
	return record;
}
_Static_assert(RECORD_CALL == 1 && RECORD_RETURN == 2 && RECORD_JUMP == 3 && RECORD_REPEAT == 4,
	       "their bits are tested");
