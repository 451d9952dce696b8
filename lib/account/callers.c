#include "account/callers.h"

// The frames inside the call count too, as it may end by an exit deep within.
enum { MOST_STEPS = 1024 };

struct unwinding {
	const struct site_state *state;
	struct innermost_frame frame; // Moves outward.
	const struct call_site *site; // Where that frame stands. NULL for the innermost.
};

static bool read_word(const struct unwinding *walk, uint64_t address, int32_t offset, uint64_t *out)
{
	const struct value_source *source = &walk->state->source;
	return source->read(source->context, address + (uint64_t)(int64_t)offset, sizeof *out, out);
}

static uint64_t canonical_address(const struct unwinding *walk)
{
	const struct innermost_frame *frame = &walk->frame;
	uint64_t base = walk->site->uses_fp ? frame->fp : frame->sp,
		 address = base + (uint64_t)(int64_t)frame->rule.offset;
	if (!frame->rule.known || (frame->rule.indirect && !read_word(walk, address, 0, &address)))
		return 0;
	return address > frame->sp ? address : 0;
}

// False if the caller cannot be found. A caller of 0 is the end of the stack, and gives the rule of an outermost frame.
static bool step_out(struct unwinding *walk)
{
	struct innermost_frame *frame = &walk->frame;
	uint64_t caller = frame->link, saved_fp = frame->address + (uint64_t)(int64_t)frame->rule.fp_offset;
	if (!frame->address ||
	    (frame->rule.return_is_in_register ? walk->site != NULL
					       : !read_word(walk, frame->address, frame->rule.return_offset, &caller)))
		return false;
	// In an epilogue, tables still point below the stack for a register that has its value back.
	if (frame->rule.fp_saved && saved_fp >= frame->sp && !read_word(walk, saved_fp, 0, &frame->fp))
		return false;
	frame->rule.outermost = !caller;
	walk->site = caller ? walk->state->find_call_site(walk->state->source.context, caller, 0) : NULL;
	if (!walk->site)
		return false;
	frame->sp = frame->address;
	frame->rule = walk->site->rule;
	frame->address = canonical_address(walk);
	return true;
}

static void add(struct kept_call *kept, uint32_t caller)
{
	if (kept->caller_count < DEEPEST_CALLER)
		kept->callers[kept->caller_count++] = caller;
	else
		kept->callers[DEEPEST_CALLER - 1] = MISSING_CALLERS;
}

// True if it has reached the end of the stack.
static bool unwind(struct unwinding *walk, const struct activation *activation, struct kept_call *kept)
{
	const struct site_state *state = walk->state;
	uint64_t own_frame = activation->frame - walk->frame.stack_offset;
	// A function's call site is in its caller's frame, and that of an inlined copy or a range in its own.
	bool has_first_caller = kept->caller_count && activation->action.kind == ACTION_ENTER, is_outside = false;
	for (unsigned steps = 0; steps < MOST_STEPS && kept->callers[DEEPEST_CALLER - 1] != MISSING_CALLERS; steps++) {
		bool was_outside = is_outside;
		is_outside = walk->frame.address > own_frame || (steps && walk->frame.sp >= own_frame);
		// An exception or a longjmp has taken frames with it.
		bool has_gap = is_outside && !was_outside && walk->frame.sp > own_frame;
		if (has_gap)
			add(kept, MISSING_CALLERS);
		if (is_outside && (was_outside || has_gap || !has_first_caller)) {
			const struct call_site *site =
				steps ? walk->site
				      : state->find_call_site(state->source.context, state->source.address + 1, 0);
			add(kept, site ? site->number : MISSING_CALLERS);
		}
		if (walk->frame.rule.outermost || !step_out(walk))
			return walk->frame.rule.outermost;
	}
	return false;
}

void callers_find(struct account_thread *thread, const struct stack *stack, const struct activation *activation,
		  struct value first, struct kept_call *kept)
{
	struct unwinding walk = { .state = &thread->site };
	kept->caller_count = kept->callers[DEEPEST_CALLER - 1] = 0;
	if (first.format == FORMAT_CALLER)
		add(kept, (uint32_t)first.bits);
	// After an end that was not seen, the stack may be any other call's.
	bool can_unwind =
		walk.state->source.regs && stack == thread->current && !(activation->doubts & DOUBT_END_UNSEEN);
	if (can_unwind)
		walk.frame = walk.state->find_innermost(walk.state->source.context);
	if (!can_unwind || !unwind(&walk, activation, kept))
		add(kept, MISSING_CALLERS);
}
