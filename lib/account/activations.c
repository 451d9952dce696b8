#include "account/activations.h"

void activation_add_spare(struct account_thread *thread, struct activation *top)
{
	struct activation *spare = host_allocate(thread, activation_size(&thread->family->settings));
	spare->below = top;
	top->above = spare;
}

static void raise_to_top(struct stack *stack, struct activation *activation)
{
	struct activation *top = stack->top;
	if (activation == top)
		return;
	if (!(activation->flags & IS_TWIN))
		activation->above->flags &= (uint8_t)~IS_TWIN;
	activation->below->above = activation->above;
	activation->above->below = activation->below;
	activation->below = top;
	activation->above = top->above;
	if (top->above)
		top->above->below = activation;
	top->above = stack->top = activation;
}

void activation_end(struct account_thread *thread, struct stack *stack, struct activation *activation,
		    enum ending ending)
{
	struct activation **link = innermost_link(thread, stack, activation->sums);
	endings_add(thread, stack, activation, ending);
	host_observe(stack, activation, -1);
	if (*link == activation) {
		activation_unlist(link, activation);
	} else { // Ranges need not end in order.
		while (*link != activation)
			link = &(*link)->outer;
		*link = activation->outer;
	}
	raise_to_top(stack, activation);
	stack->top = activation->below;
}

void activation_rebind(struct account_thread *thread, struct activation *activation)
{
	activation->sums = sums_of(thread, activation->action.region);
	activation->crossing = activation->flags & IS_TWIN ? thread->crossings : ++thread->crossings;
	activation->flags = (uint8_t)((activation->flags & ~(unsigned)BEGINS_NODE) |
				      activation_place(thread, activation, activation->below->node,
						       activation->flags & IS_SKIPPED));
}

static void end_top(struct account_thread *thread, struct stack *stack, enum ending ending, unsigned doubts)
{
	stack->top->doubts |= (uint8_t)doubts;
	if (thread->read_spacing && stack->time - stack->top->time > thread->read_spacing)
		sums_read_next(thread, stack->top->sums);
	if (ending == ENDING_RETURNED)
		activation_return(thread, stack);
	else
		activation_end(thread, stack, stack->top, ending);
}

// One that awaits a return which cannot be watched has most likely returned.
static void end_unseen(struct account_thread *thread, struct stack *stack)
{
	const struct activation *top = stack->top;
	end_top(thread, stack, top->action.awaits_return && !top->return_address ? ENDING_RETURNED : ENDING_UNWOUND,
		DOUBT_END_UNSEEN);
}

// A function that takes its arguments off the stack returns from above the frame that it began in. If this is such a
// return, gives that frame, which is the outermost of those that seem gone. Otherwise 0.
static uint64_t returning_frame(const struct stack *stack, const struct crossing *crossing)
{
	const struct activation *kept = stack->top;
	while (kept != stack->base && kept->frame < crossing->frame)
		kept = kept->below;
	if (kept == stack->top || crossing->arrival != ARRIVAL_PLAIN)
		return 0;
	const struct action *last = crossing->action_count ? &crossing->actions[crossing->action_count - 1] : NULL;
	bool ends_unknown_frame =
		last && last->kind == ACTION_RETURN && (kept == stack->base || kept->frame != crossing->frame);
	for (const struct activation *each = kept->above; each->frame == kept->above->frame; each = each->above) {
		if ((each->return_address && each->return_address == crossing->address) ||
		    (ends_unknown_frame && last->scope == each->action.scope))
			return each->frame;
		if (each == stack->top)
			break;
	}
	return 0;
}

void activations_unwind(struct account_thread *thread, struct stack *stack, const struct crossing *crossing)
{
	uint64_t returning = returning_frame(stack, crossing);
	for (const struct activation *top; (top = stack->top) != stack->base;) {
		// No function that calls setjmp is inlined, so longjmp leaves every copy in the frame where it lands.
		bool copy_left =
			crossing->arrival == ARRIVAL_LONGJMP && top->frame == crossing->frame && top->action.is_inlined;
		if (top->frame >= crossing->frame && !copy_left)
			return;
		if (crossing->arrival != ARRIVAL_PLAIN)
			end_top(thread, stack,
				crossing->arrival == ARRIVAL_EXITING ? ENDING_UNFINISHED : ENDING_UNWOUND, 0);
		else if ((returning && top->frame == returning) ||
			 (top->frame == crossing->sp && top->return_address == crossing->address))
			end_top(thread, stack, ENDING_RETURNED, 0);
		else
			end_unseen(thread, stack);
	}
}

static void set_flag(struct activation *activation, enum activation_flag flag, bool value)
{
	activation->flags = (uint8_t)(value ? activation->flags | flag : activation->flags & ~flag);
}

void activations_note_landing(const struct stack *stack, const struct crossing *crossing)
{
	struct activation *each;
	if (crossing->arrival == ARRIVAL_EXCEPTION)
		for (each = stack->top; each != stack->base && each->frame == crossing->frame; each = each->below)
			set_flag(each, IS_CLEANING_UP, each->action.is_inlined);
	if (crossing->is_catch)
		for (each = stack->top; each != stack->base && each->frame == stack->top->frame; each = each->below)
			set_flag(each, IS_CLEANING_UP, false);
}

// The activation of this action's scope in `frame`, or for a thread-bound range the innermost in any. Or NULL.
static struct activation *find_open(const struct stack *stack, const struct action *action, uint64_t frame)
{
	for (struct activation *each = stack->top;
	     each != stack->base && (action->thread_bound || each->frame == frame); each = each->below)
		if (each->action.scope == action->scope && each->action.region == action->region)
			return each;
	return NULL;
}

// What an earlier crossing left open in this frame lives on only if it may have come here by a jump.
static void end_earlier_tenants(struct account_thread *thread, struct stack *stack, const struct crossing *crossing)
{
	for (const struct activation *top; (top = stack->top) != stack->base && top->frame == crossing->frame;) {
		bool may_jump = top->return_address &&
				(!crossing->return_address || top->return_address == crossing->return_address);
		if (may_jump || top->crossing == thread->crossings)
			return;
		end_unseen(thread, stack);
	}
}

static void begin(struct account_thread *thread, struct stack *stack, const struct action *action,
		  const struct crossing *crossing)
{
	activation_begin(thread, stack, action, crossing, false);
}

static void enter(struct account_thread *thread, struct stack *stack, const struct action *action,
		  const struct crossing *crossing)
{
	struct activation *open = find_open(stack, action, crossing->frame);
	if (open && open->flags & IS_REPEATING) {
		set_flag(open, IS_REPEATING, false);
		return;
	}
	end_earlier_tenants(thread, stack, crossing);
	open = find_open(stack, action, crossing->frame);
	if (!open) {
		begin(thread, stack, action, crossing);
		return;
	}
	// A loop of tail calls has come round. All its calls end together, so one record does for them.
	raise_to_top(stack, open);
	open->calls += open->calls > 0;
	open->crossing = thread->crossings;
	set_flag(open, IS_TWIN, open->below->crossing == open->crossing && open->below->action.scope == action->scope);
}

static void close_range(struct account_thread *thread, struct stack *stack, struct activation *open,
			const struct action *action, enum arrival arrival)
{
	enum ending ending = open->flags & IS_CLEANING_UP ? ENDING_UNWOUND
			     : arrival == ARRIVAL_PLAIN	  ? ENDING_RETURNED
			     : arrival == ARRIVAL_EXITING ? ENDING_UNFINISHED
							  : ENDING_UNWOUND;
	open->doubts |= action->approximate ? DOUBT_MIXED : 0;
	if (open == stack->top)
		end_top(thread, stack, ending, 0);
	else
		activation_end(thread, stack, open, ending);
}

void activations_apply(struct account_thread *thread, struct stack *stack, const struct action *action,
		       const struct crossing *crossing)
{
	if (action->kind == ACTION_ENTER) {
		enter(thread, stack, action, crossing);
		return;
	}
	if (action->kind == ACTION_RETURN) {
		while (stack->top != stack->base && stack->top->frame == crossing->frame)
			end_top(thread, stack, ENDING_RETURNED, 0);
		return;
	}
	struct activation *open = find_open(stack, action, crossing->frame);
	if (action->kind == ACTION_OPEN && (!open || open->frame > crossing->frame))
		begin(thread, stack, action, crossing);
	else if (action->kind == ACTION_REPEAT && open)
		set_flag(open, IS_REPEATING, crossing->jump_taken);
	else if (action->kind != ACTION_OPEN && open)
		close_range(thread, stack, open, action, crossing->arrival);
}
