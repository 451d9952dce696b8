// A thread as it stands at its crossing, for the details of calls.
#pragma once

#include "binary/frame_rule.h"
#include "region/value_code.h"

// The place just after an instruction that makes a call.
struct call_site {
	struct frame_rule rule; // At that instruction. It is known only if it needs no register but sp or fp.
	bool uses_fp;
	uint32_t number; // In the run's list of them.
};

// Where unwinding begins.
struct innermost_frame {
	struct frame_rule rule;
	uint64_t address; // The canonical one, or 0.
	uint64_t sp, fp;
	uint64_t link;	       // The return address, if the rule has it in a register.
	uint64_t stack_offset; // What crossings add to addresses on this stack.
};

// The functions take the source's context.
struct site_state {
	struct value_source source;	    // Its registers are NULL if they are not known.
	const struct value_op *const *code; // The site's, or NULL.
	// NULL if it cannot be told. `frames` is as in struct value. The result lasts until the next call.
	const struct call_site *(*find_call_site)(void *context, uint64_t address, unsigned frames);
	struct innermost_frame (*find_innermost)(void *context); // It needs the registers.
};
