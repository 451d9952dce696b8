// What happens to a region when a thread passes a site.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// In the order in which they take effect at one site.
enum action_kind {
	ACTION_CLOSE,	   // An inlined copy or a range ends, if this frame has it open.
	ACTION_ENTER,	   // A function's first instruction.
	ACTION_OPEN,	   // An inlined copy or a range begins, unless this frame has it open.
	ACTION_CLOSE_LATE, // As ACTION_CLOSE, for a range that has no instruction between its ends.
	ACTION_REPEAT,	   // If this jump is taken, the next ACTION_ENTER of this frame is no call.
	ACTION_RETURN,	   // The frame ends, with all that it has open.
};

struct action {
	enum action_kind kind;
	uint32_t region;
	uint32_t scope;	    // The body, copy or range. Regions that share one have the same.
	uint32_t values;    // 0, or 1 more than where its code starts in the site's value_code.
	uint16_t depth;	    // Orders the actions of one kind: outer scopes open first.
	uint8_t variant;    // By name_variant. A later one continues the call of an earlier one.
	bool awaits_return; // The frame may end without passing an ACTION_RETURN: watch its return address.
	bool is_part;	    // The split-off half of a function, which continues a call that is open.
	bool is_inlined;
	bool thread_bound; // A range that outlives the frame that opened it.
	bool approximate;
};

// As activation_begin has it, if it is the only one of its site.
static inline bool action_is_plain_entry(const struct action *action)
{
	return action->kind == ACTION_ENTER && !action->is_part && !action->variant && !action->approximate &&
	       !action->thread_bound;
}
