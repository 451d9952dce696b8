// Follows a thread's calls, returns and jumps through the tree of contexts. A frame is known by where its return
// address lies, and is gone once sp is above that, which covers exceptions and longjmp. A tail call takes its caller's
// frame.
#pragma once

#include "count/call_tree.h"
#include "count/paths.h"

struct call_frame {
	uint32_t sp;   // Only the low half is recorded, so all of these are distances from the `origin`.
	uint32_t site; // The path that called it.
	uint32_t context, function;
	uint32_t before_jump; // Its context before the latest jump to another function, or 0.
	uint32_t is_glue;     // A PLT stub or the lazy binder, which calls nothing: its caller does.
};

struct call_stack {
	uint32_t high;		   // The sp of its first frame, by which stacks are sorted.
	struct call_frame *frames; // array. Those above `depth` are spare.
	size_t depth;		   // The index of the top, while it is not the current stack.
	uint32_t caller;	   // The `high` of the stack that called its first frame, or 0.
};

// A call, return or jump, which is followed when it is known where it has led.
struct transfer_record {
	enum record_kind kind; // RECORD_PLAIN if there is none.
	uint32_t path, sp;
};

struct call_stacks {
	struct call_frame *top, *bottom, *last_spare; // Of the current stack. NULL while there is none.
	struct call_frame *settled; // The contexts from this frame up are for the present set of regions.
	uint32_t origin, set;
	struct call_tree *tree;
	const struct path_table *paths;
	struct call_stack *stacks; // array, sorted
	size_t current;
	bool has_lost_callers; // With some region open. Its user clears this.
};

// Forgets all stacks. The tree stays.
void call_stacks_clear(struct call_stacks *calls);
// The thread is in this function, whose return address lies at `sp`, and nothing is known of its callers.
void call_stacks_begin(struct call_stacks *calls, uint32_t function, uint64_t sp, bool is_called);
// `arrival` is a path that begins where the transfer has led.
void call_stacks_follow(struct call_stacks *calls, struct transfer_record transfer, uint32_t arrival);
// For a signal handler that is about to begin, and for a thread that has made a sigreturn with `former_sp`.
void call_stacks_enter_handler(struct call_stacks *calls, uint32_t arrival, uint64_t sp);
void call_stacks_leave_handler(struct call_stacks *calls, uint64_t former_sp, uint32_t arrival, uint64_t sp);
// Where the first frame of the current stack lies, for an address on that stack.
uint64_t call_stacks_high(const struct call_stacks *calls, uint64_t sp);
// `into` has the same tree, and no stacks.
void call_stacks_copy(struct call_stacks *into, const struct call_stacks *from);
// Its tree has been begun anew, and gets the contexts of its frames.
void call_stacks_renew(struct call_stacks *calls, const struct tree_renewal *renewal);

enum { LARGEST_USUAL_FRAME = 32 << 10 }; // One that is larger may be another stack.

HOT_PATH void call_stacks_set_regions(struct call_stacks *calls, uint32_t set, bool is_crossing)
{
	struct call_frame *top = calls->top;
	calls->set = set;
	if (!top)
		return;
	bool is_settled = calls->tree->contexts[top->context].set == set;
	if (!is_settled)
		top->context = call_tree_follow(calls->tree, top->context,
						set | EDGE_TO_SET | (is_crossing ? 0 : EDGE_UNCOUNTED), 0);
	if (!is_settled || calls->settled > top)
		calls->settled = top - (top != calls->bottom && calls->tree->contexts[top[-1].context].set == set);
}
