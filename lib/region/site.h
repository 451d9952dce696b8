// Sites: the instructions at which something happens to a region.
#pragma once

#include "binary/frames.h"
#include "region/action.h"
#include "region/value_code.h"

struct site {
	uint64_t address;
	struct frame_rule frame;
	bool chosen_by_ifunc;
	bool is_looped_to;	     // An entry that its own function jumps to.
	bool follows_pad;	     // It stands for the landing pad before it, which has run by then.
	struct action *actions;	     // array
	struct value_op *value_code; // array
};

// If so, its instruction is a return, and the last of the call. Accepts NULL.
static inline bool site_ends_frame(const struct site *site)
{
	return site && arrlast(site->actions).kind == ACTION_RETURN;
}
