#include "count/batch.h"

#include "account/state.h"

// The thread may be writing there. Its stores come in order, and the head of a record is the last.
HOT_PATH uint32_t head_of(const struct record *record)
{
	return *(const volatile uint32_t *)&record->head;
}

HOT_PATH void count(struct batch *batch, const struct path_digest *digests, size_t known, uint64_t *dense,
		    uint64_t *const *chunks)
{
	uint64_t tally = 0;
	const struct record *record = batch->records, *end = record + batch->most;
#pragma GCC unroll 4
	for (; record < end; record++) {
		size_t path = head_of(record) >> RECORD_KIND_BITS;
		if (UNLIKELY(path >= known))
			break;
		uint64_t next = tally + digests[path].tally, *chunk = dense ? NULL : chunks[path / CHUNK_COUNTS];
		if (UNLIKELY(next & TALLY_ENDS_BATCH || (!dense && !chunk)))
			break;
		++*(dense ? &dense[path] : &chunk[path % CHUNK_COUNTS]);
		batch->transfers[tally >> TALLY_TRANSFERS] = (uint32_t)next;
		tally = next;
	}
	batch->tally = tally;
}

void batch_count_dense(struct batch *batch, const struct path_digest *digests, uint64_t *counts)
{
	if (counts)
		count(batch, digests, arrlenu(digests), counts, NULL);
}

void batch_count_sparse(struct batch *batch, const struct path_digest *digests, const struct sparse_counts *counts)
{
	count(batch, digests, LESSER(arrlenu(digests), arrlenu(counts->chunks) * CHUNK_COUNTS), NULL, counts->chunks);
}

struct progress {
	const uint32_t *transfer, *end;
	uint32_t credited; // The batch's instructions that contexts have been given.
};

// NULL unless it is at its first place.
HOT_PATH struct context_edge *known_edge(const struct call_tree *tree, uint32_t from, uint32_t function)
{
	struct context_edge *edge = &tree->edges[edge_place(edge_key(from, function)) & tree->edge_mask];
	return edge->key == edge_key(from, function) ? edge : NULL;
}

// Follows calls and tail calls along known edges, returns to their callers, and jumps within a function. It stops at
// any other transfer, when it has credited the instructions before that.
static __attribute__((noinline)) void follow_usual(const struct record *records, struct progress *progress,
						   struct call_stacks *calls)
{
	const struct path_digest *digests = calls->paths->digests;
	const size_t known = arrlenu(digests);
	struct call_frame *top = calls->top;
	uint64_t *instructions = calls->tree.instructions;
	const uint32_t *transfer = progress->transfer;
	uint32_t credited = progress->credited, context = top->context;
	for (; transfer < progress->end; transfer++) {
		const struct record *next = &records[*transfer % (1 << TALLY_INSTRUCTIONS)];
		uint32_t so_far = *transfer >> TALLY_INSTRUCTIONS, head = next[-1].head,
			 sp = next[-1].sp - calls->origin;
		size_t arrival = head_of(next) >> RECORD_KIND_BITS;
		instructions[context] += so_far - credited;
		credited = so_far;
		if (UNLIKELY(arrival >= known))
			break;
		if (!(head & RECORD_RETURN)) {
			struct context_edge *edge = known_edge(&calls->tree, context, digests[arrival].callee);
			if (UNLIKELY(!edge || top->sp - sp >= LARGEST_USUAL_FRAME || top == calls->last_spare))
				break;
			edge->calls++;
			top++;
			top->sp = sp - (uint32_t)sizeof(uint64_t);
			top->context = context = edge->to;
			top->before_jump = top->is_glue = 0;
			top->site = head >> RECORD_KIND_BITS;
			top->function = (uint32_t)edge->key;
		} else if (!(head & RECORD_CALL)) {
			if (UNLIKELY(sp != top->sp || top == calls->settled ||
				     top[-1].function != digests[arrival].function))
				break;
			context = (--top)->context;
		} else if (top->function != digests[arrival].function) {
			struct context_edge *edge = known_edge(&calls->tree, context, digests[arrival].callee);
			if (UNLIKELY(!edge || sp != top->sp || top->before_jump || top->is_glue))
				break;
			edge->calls++;
			top->before_jump = context;
			top->context = context = edge->to;
			top->function = digests[arrival].function;
		} else if (UNLIKELY(top->sp - sp >= LARGEST_USUAL_FRAME)) {
			break;
		}
	}
	calls->top = top;
	progress->transfer = transfer;
	progress->credited = credited;
}
_Static_assert(RECORD_CALL == 1 && RECORD_RETURN == 2 && RECORD_JUMP == 3, "follow_usual tests their bits");

void batch_follow(const struct batch *batch, struct call_stacks *calls, struct transfer_record *pending)
{
	struct progress progress = { batch->transfers, batch->transfers + (batch->tally >> TALLY_TRANSFERS), 0 };
	size_t known = arrlenu(calls->paths->digests);
	for (; progress.transfer < progress.end; progress.transfer++) {
		follow_usual(batch->records, &progress, calls);
		if (progress.transfer == progress.end)
			break;
		const struct record *next = &batch->records[*progress.transfer % (1 << TALLY_INSTRUCTIONS)];
		uint32_t path = head_of(next - 1) >> RECORD_KIND_BITS, arrival = head_of(next) >> RECORD_KIND_BITS;
		// The program may have changed it meanwhile.
		struct transfer_record transfer = { path < known ? calls->paths->facts[path].kind : RECORD_PLAIN, path,
						    next[-1].sp };
		if (!arrival || arrival >= known)
			*pending = transfer;
		else if (transfer.kind != RECORD_PLAIN)
			call_stacks_follow(calls, transfer, arrival);
	}
	calls->tree.instructions[calls->top->context] +=
		((uint32_t)batch->tally >> TALLY_INSTRUCTIONS) - progress.credited;
}
