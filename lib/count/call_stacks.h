// Follows a thread's calls, returns and jumps through the tree of contexts. A frame is known by where its return
// address lies, and is gone once sp is above that, which covers exceptions and longjmp. A tail call takes its caller's
// frame.
#pragma once

#include "count/call_tree.h"
#include "count/paths.h"

struct call_frame {
	uint32_t sp; // Only the low half is recorded, so all of these are distances from the `origin`.
	uint32_t context, function, set;
	uint32_t before_jump; // Its context before the latest jump to another function, or 0.
	uint32_t site;	      // The path that called it.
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
	uint32_t origin, set;
	struct call_tree tree;
	const struct path_table *paths;
	struct call_stack *stacks; // array, sorted
	size_t current;
	bool has_lost_callers; // With some region open. Its user clears this.
};

// Forgets all stacks. The tree stays.
void call_stacks_clear(struct call_stacks *calls);
// The thread is in this function, whose return address lies at `sp`, and nothing is known of its callers.
void call_stacks_begin(struct call_stacks *calls, uint32_t function, uint64_t sp, bool is_called);
void call_stacks_set_regions(struct call_stacks *calls, uint32_t set, bool is_crossing);
// `arrival` is a path that begins where the transfer has led.
void call_stacks_follow(struct call_stacks *calls, struct transfer_record transfer, uint32_t arrival);
// For a signal handler that is about to begin, and for a thread that has made a sigreturn with `former_sp`.
void call_stacks_enter_handler(struct call_stacks *calls, uint32_t arrival, uint64_t sp);
void call_stacks_leave_handler(struct call_stacks *calls, uint64_t former_sp, uint32_t arrival, uint64_t sp);
// Where the first frame of the current stack lies, for an address on that stack.
uint64_t call_stacks_high(const struct call_stacks *calls, uint64_t sp);
// Makes the stacks of `from`, with their contexts, in `into`, which has none.
void call_stacks_copy(struct call_stacks *into, const struct call_stacks *from, struct set_renumbering sets);

enum { LARGEST_USUAL_FRAME = 32 << 10 };

// A call that has run through a stub comes back into it if the function has yet to be bound, and is no second call.
static inline uint32_t call_key(const struct path_facts *callee)
{
	return callee->function | (callee->flags == PATH_IN_STUB) * (uint32_t)EDGE_UNCOUNTED;
}

// The usual cases of call_stacks_follow, for a caller that keeps the top frame at hand. Returns the new top, or NULL if
// it has done nothing. `sp` is a distance from the origin.
static inline __attribute__((always_inline)) struct call_frame *
call_stacks_follow_quickly(struct call_stacks *calls, struct call_frame *top, uint32_t kind, uint32_t path, uint32_t sp,
			   const struct path_facts *there)
{
	uint32_t function = there->function;
	if (kind == RECORD_RETURN)
		return sp == top->sp && top != calls->bottom && top[-1].function == function && top[-1].set == top->set
			       ? top - 1
			       : NULL;
	if (top->sp - sp >= LARGEST_USUAL_FRAME)
		return NULL;
	if (kind == RECORD_CALL) {
		if (top == calls->last_spare)
			return NULL;
		uint32_t context = call_tree_follow(&calls->tree, top->context, call_key(there), path);
		top[1] = (struct call_frame){
			sp - 8, context, function, top->set, 0, path, there->flags & PATH_IN_STUB
		};
		return top + 1;
	}
	if (top->function == function)
		return top;
	if (sp != top->sp || !(there->flags & PATH_AT_ENTRY) ||
	    (top->is_glue && (top->before_jump || top == calls->bottom || top[-1].set != top->set)))
		return NULL;
	top->site = top->is_glue ? top->site : path;
	top->before_jump = top[top->is_glue ? -1 : 0].context;
	top->context = call_tree_follow(&calls->tree, top->before_jump, function, top->site);
	top->function = function;
	top->is_glue = there->flags & PATH_IN_STUB;
	return top;
}
