#include "count/call_stacks.h"

#include <string.h>

enum { WORD = 8, FIRST_FRAMES = 16, MOST_STACKS = 1 << 17, MOST_MOVED_TRIES = 1024 };
// No stack is that large, and a trace that has been overwritten could otherwise take any amount of memory.
enum { MOST_FRAMES = 1 << 25 };
// A jump that leaves its function with more on the stack than this is no tail call.
enum { LARGEST_SPILL = 4 << 10, LARGEST_FRAME = 1 << 20 };
enum { SAME_START = 64 }; // What is left of a coroutine that has ended lies so close to where the next begins.

static struct call_stack *current_of(const struct call_stacks *calls)
{
	return &calls->stacks[calls->current];
}

static void suspend(struct call_stacks *calls)
{
	if (calls->top)
		current_of(calls)->depth = (size_t)(calls->top - calls->bottom);
}

static void resume(struct call_stacks *calls, size_t index)
{
	struct call_stack *stack = &calls->stacks[calls->current = index];
	calls->bottom = stack->frames;
	calls->top = calls->settled = stack->frames + stack->depth;
	calls->last_spare = &arrlast(stack->frames);
}

// The index of the first stack that reaches as high as `sp`, or their number.
static size_t first_reaching(const struct call_stacks *calls, uint32_t sp)
{
	size_t low = 0;
	for (size_t high = arrlenu(calls->stacks); low < high;) {
		size_t middle = (low + high) / 2;
		if (calls->stacks[middle].high < sp)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void drop(struct call_stacks *calls, size_t index)
{
	arrfree(calls->stacks[index].frames);
	arrdel(calls->stacks, index);
}

void call_stacks_clear(struct call_stacks *calls)
{
	FOR_EACH(stack, calls->stacks)
		arrfree(stack->frames);
	arrfree(calls->stacks);
	calls->top = calls->bottom = calls->last_spare = NULL;
}

// The current one has been suspended. One that lies where the new one begins has ended.
static void start_stack(struct call_stacks *calls, struct call_frame first, uint32_t caller)
{
	size_t at = first_reaching(calls, first.sp);
	const struct call_stack *above = at < arrlenu(calls->stacks) ? &calls->stacks[at] : NULL;
	if (above && (above->high == first.sp || (above->high - first.sp <= SAME_START &&
						  above->high - above->frames[above->depth].sp <= SAME_START)))
		drop(calls, at);
	if (arrlen(calls->stacks) == MOST_STACKS)
		drop(calls, at ? --at : 0);
	struct call_stack stack = { .high = first.sp, .caller = caller };
	arrsetlen(stack.frames, FIRST_FRAMES);
	stack.frames[0] = first;
	INSERT(calls->stacks, at, stack);
	resume(calls, at);
}

static void start_root(struct call_stacks *calls, uint32_t function, uint32_t sp, bool is_called)
{
	uint32_t context = call_tree_follow(calls->tree, ROOT_CONTEXT, function, 0);
	start_stack(calls, (struct call_frame){ .sp = sp, .context = context, .function = function }, 0);
	call_stacks_set_regions(calls, calls->set, is_called);
}

// The thread's own stack is put in the middle of what 32 bits can tell apart.
void call_stacks_begin(struct call_stacks *calls, uint32_t function, uint64_t sp, bool is_called)
{
	calls->origin = (uint32_t)sp - (UINT32_C(1) << 31);
	start_root(calls, function, UINT32_C(1) << 31, is_called);
}

static void pop_below(struct call_stacks *calls, uint32_t sp)
{
	while (calls->top != calls->bottom && calls->top->sp < sp)
		calls->top--;
	call_stacks_set_regions(calls, calls->set, false);
}

// A frame that does not lie below the top, or has another stack between them, begins a stack of its own.
static void push(struct call_stacks *calls, struct call_frame frame)
{
	if (calls->top->sp - frame.sp - 1 < LARGEST_USUAL_FRAME && calls->top != calls->last_spare) {
		*++calls->top = frame;
		return;
	}
	struct call_stack *stack = current_of(calls);
	size_t above = first_reaching(calls, frame.sp);
	suspend(calls);
	if (frame.sp >= calls->top->sp ||
	    (above < calls->current && calls->top->sp - frame.sp >= LARGEST_USUAL_FRAME)) {
		start_stack(calls, frame, stack->high);
		return;
	}
	if (stack->depth + 1 == arrlenu(stack->frames) && stack->depth < MOST_FRAMES)
		arrsetlen(stack->frames, 2 * arrlenu(stack->frames));
	stack->depth += stack->depth + 1 < arrlenu(stack->frames);
	stack->frames[stack->depth] = frame;
	resume(calls, calls->current);
}

// A call that has run through a stub comes back into it if the function has yet to be bound, and is no second call.
static uint32_t call_key(const struct path_facts *callee)
{
	return callee->function | (callee->flags == PATH_IN_STUB ? EDGE_UNCOUNTED : 0);
}

static void call(struct call_stacks *calls, uint32_t site, const struct path_facts *callee, uint32_t sp)
{
	if (sp < current_of(calls)->high)
		pop_below(calls, sp + 1);
	uint32_t context = call_tree_follow(calls->tree, calls->top->context, call_key(callee), site);
	push(calls, (struct call_frame){ sp, site, context, callee->function, 0, callee->flags & PATH_IN_STUB });
}

// The top frame goes on in another function.
static void arrive(struct call_stacks *calls, struct transfer_record transfer, const struct path_facts *there,
		   uint32_t sp)
{
	struct call_frame *top = calls->top;
	uint32_t from = top->context,
		 caller = top != calls->bottom && !top->before_jump ? top[-1].context : top->before_jump;
	if (top->function == there->function)
		return;
	bool is_back = !(there->flags & PATH_AT_ENTRY) && top->before_jump &&
		       calls->tree->contexts[top->before_jump].function == there->function;
	bool skips_glue = top->is_glue && caller;
	if (is_back || skips_glue) {
		top->context = is_back ? top->before_jump : caller;
		call_stacks_set_regions(calls, calls->set, false);
	}
	// The lazy binder is entered from a stub, with its arguments above the return address.
	top->is_glue = there->flags & PATH_IN_STUB || (top->is_glue && sp < top->sp);
	top->before_jump = is_back ? 0 : skips_glue ? caller : from;
	top->function = there->function;
	if (is_back)
		return;
	bool is_unbound =
		there->flags == PATH_IN_STUB && transfer.path && calls->paths->paths[transfer.path].piece->stub_at;
	bool is_call = (transfer.kind == RECORD_JUMP && !is_unbound) || there->flags & PATH_AT_ENTRY;
	top->site = skips_glue ? top->site : transfer.path;
	top->context = call_tree_follow(calls->tree, top->context, there->function | (is_call ? 0 : EDGE_UNCOUNTED),
					top->site);
}

static uint64_t end_of(const struct code_path *path)
{
	struct insn site = path->path.length ? path_site(path) : (struct insn){ 0 };
	return site.address + site.size;
}

// Go moves a stack that has to grow, and then jumps back to the function that asked for that.
static bool follow_moved_stack(struct call_stacks *calls, uint32_t arrival, uint32_t sp)
{
	const struct code_piece *there = calls->paths->paths[arrival].piece;
	if (!there->binary || !there->binary->is_go || arrlen(calls->stacks) > MOST_MOVED_TRIES)
		return false;
	size_t found = SIZE_MAX;
	for (size_t i = 0; i < arrlenu(calls->stacks); i++) {
		const struct call_stack *stack = &calls->stacks[i];
		const struct call_frame *frame = &stack->frames[stack->depth];
		for (; frame > stack->frames && frame + 2 > &stack->frames[stack->depth]; frame--) {
			if (frame[-1].function != there->function || !frame->site ||
			    end_of(&calls->paths->paths[frame->site]) != there->address)
				continue;
			if (found != SIZE_MAX)
				return false;
			found = i;
			break;
		}
	}
	if (found == SIZE_MAX)
		return false;
	struct call_stack moved = calls->stacks[found];
	arrdel(calls->stacks, found);
	while (moved.frames[--moved.depth].function != there->function)
		continue;
	uint32_t distance = sp - WORD - moved.frames[moved.depth + 1].sp;
	for (size_t i = 0; i <= moved.depth; i++)
		moved.frames[i].sp += distance;
	moved.high += distance;
	size_t at = first_reaching(calls, sp);
	while (at < arrlenu(calls->stacks) && calls->stacks[at].high <= moved.high)
		drop(calls, at);
	INSERT(calls->stacks, at, moved);
	resume(calls, at);
	return true;
}

// The stack whose frames lie around `sp`, or SIZE_MAX. One may lie in a frame of another, and is then found first.
static size_t find_stack(const struct call_stacks *calls, uint32_t sp, uint32_t function)
{
	size_t first = first_reaching(calls, sp);
	for (size_t at = first; at < arrlenu(calls->stacks); at++) {
		const struct call_frame *top = &calls->stacks[at].frames[calls->stacks[at].depth];
		if (top->sp <= sp || (top->function == function && (at == first || top->sp - sp < LARGEST_USUAL_FRAME)))
			return at;
	}
	return SIZE_MAX;
}

// Makes the stack that `sp` is on the current one. False if that has just begun.
static bool choose_stack(struct call_stacks *calls, struct transfer_record transfer, uint32_t arrival, uint32_t sp)
{
	const struct path_facts *there = &calls->paths->facts[arrival];
	bool is_entry = there->flags & PATH_AT_ENTRY, is_jump = transfer.kind == RECORD_JUMP;
	if (calls->top && (is_jump || !is_entry ? calls->top->sp - sp <= LARGEST_SPILL : calls->top->sp == sp))
		return true;
	if (calls->top && !is_jump && calls->top->sp + WORD == sp && calls->top != calls->bottom)
		return true;
	suspend(calls);
	// No frame is waiting for a function to begin, but a jump may lead to the start of the cold part of one.
	size_t found = is_entry && !is_jump ? SIZE_MAX : find_stack(calls, sp, there->function);
	if (found != SIZE_MAX && (!is_entry || found == calls->current)) {
		resume(calls, found);
		return true;
	}
	if (!is_entry && follow_moved_stack(calls, arrival, sp))
		return true;
	// The function has a large frame, and jumps to a part of itself.
	if (calls->top && is_jump && first_reaching(calls, sp) == calls->current && sp < calls->top->sp &&
	    calls->top->sp - sp < LARGEST_FRAME && (!is_entry || calls->paths->paths[transfer.path].path.taken))
		return true;
	// A region that has made a tail call ends at a probe where it has returned to.
	calls->has_lost_callers |= !is_entry && calls->set && there->kind != RECORD_PROBE;
	start_root(calls, there->function, sp, is_entry);
	return false;
}

// The first frame of a stack has returned.
static bool return_to_caller(struct call_stacks *calls)
{
	uint32_t caller = current_of(calls)->caller;
	drop(calls, calls->current);
	calls->top = NULL;
	calls->current = SIZE_MAX;
	size_t at = first_reaching(calls, caller);
	if (!caller || at == arrlenu(calls->stacks) || calls->stacks[at].high != caller)
		return false;
	resume(calls, at);
	call_stacks_set_regions(calls, calls->set, false);
	return true;
}

void call_stacks_follow(struct call_stacks *calls, struct transfer_record transfer, uint32_t arrival)
{
	const struct path_facts *there = &calls->paths->facts[arrival];
	uint32_t sp = transfer.sp - calls->origin;
	if (transfer.kind == RECORD_CALL) {
		call(calls, transfer.path, there, sp - WORD);
		return;
	}
	sp += transfer.kind == RECORD_RETURN ? WORD : 0; // As it is afterwards.
	bool ends_stack = transfer.kind == RECORD_RETURN && sp == current_of(calls)->high + WORD;
	if (!(ends_stack && return_to_caller(calls))) {
		if (!choose_stack(calls, transfer, arrival, sp))
			return;
		// A function may have moved its return address down, as those of JavaScript engines do.
		bool has_returned = transfer.kind == RECORD_RETURN && sp <= calls->top->sp &&
				    calls->top != calls->bottom && calls->top[-1].function == there->function &&
				    !(there->flags & PATH_AT_ENTRY);
		pop_below(calls, has_returned ? calls->top->sp + 1 : sp);
	}
	arrive(calls, transfer, there, sp);
}

// The handler returns to a frame of its own, in which the interrupted function calls the way back to the kernel.
void call_stacks_enter_handler(struct call_stacks *calls, uint32_t arrival, uint64_t sp)
{
	struct call_frame interrupted = *calls->top;
	interrupted.sp = (uint32_t)sp - calls->origin + WORD;
	interrupted.before_jump = interrupted.site = 0;
	interrupted.is_glue = false;
	push(calls, interrupted);
	call(calls, 0, &calls->paths->facts[arrival], interrupted.sp - WORD);
}

// A handler may have made it look as if the thread had called a function, as Go's does to preempt it.
void call_stacks_leave_handler(struct call_stacks *calls, uint64_t former_sp, uint32_t arrival, uint64_t sp)
{
	const struct path_facts *there = &calls->paths->facts[arrival];
	uint32_t frame = (uint32_t)former_sp - calls->origin;
	if (frame != current_of(calls)->high || !current_of(calls)->caller)
		pop_below(calls, calls->top->sp == frame ? frame + 1 : 0);
	else if (!return_to_caller(calls))
		start_root(calls, there->function, (uint32_t)sp - calls->origin, false);
	if (there->function != calls->top->function && there->flags & PATH_AT_ENTRY)
		call(calls, 0, there, (uint32_t)sp - calls->origin);
	else if (there->function != calls->top->function)
		call_stacks_follow(calls, (struct transfer_record){ RECORD_JUMP, 0, (uint32_t)sp }, arrival);
}

uint64_t call_stacks_high(const struct call_stacks *calls, uint64_t sp)
{
	uint32_t distance = calls->top ? current_of(calls)->high - ((uint32_t)sp - calls->origin) : 0;
	return sp + (distance < 8 * LARGEST_FRAME ? distance : 0);
}

void call_stacks_copy(struct call_stacks *into, const struct call_stacks *from)
{
	into->set = from->set;
	if (!from->top)
		return;
	for (size_t i = 0; i < arrlenu(from->stacks); i++) {
		struct call_stack stack = from->stacks[i];
		stack.depth = i == from->current ? (size_t)(from->top - from->bottom) : stack.depth;
		stack.frames = NULL;
		for (size_t depth = 0; depth <= stack.depth; depth++)
			arrput(stack.frames, from->stacks[i].frames[depth]);
		arrsetlen(stack.frames, stack.depth + FIRST_FRAMES);
		arrput(into->stacks, stack);
	}
	into->origin = from->origin;
	resume(into, from->current);
}

void call_stacks_renew(struct call_stacks *calls, const struct tree_renewal *renewal)
{
	suspend(calls);
	FOR_EACH(stack, calls->stacks) {
		for (struct call_frame *frame = stack->frames; frame <= stack->frames + stack->depth; frame++) {
			frame->context = call_tree_renew_context(calls->tree, renewal, frame->context);
			frame->before_jump = call_tree_renew_context(calls->tree, renewal, frame->before_jump);
		}
	}
	calls->set = renewal->renumber_set(renewal->context, calls->set);
}
