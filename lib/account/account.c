// Keeps the open activations. Each belongs to a stack, which decides nesting and unwinding, and to the thread that last
// ran that stack, which decides who gets `self`.
#include "account/state.h"

struct account *account_create(const struct account_options *options)
{
	struct account *account = NEW(struct account);
	account->options = *options;
	account->statistics = statistics_create(options);
	account->nesting = nesting_create(options);
	account->totals = allocate(options->channel_count, sizeof(uint64_t));
	return account;
}

void account_destroy(struct account *account)
{
	if (!account)
		return;
	statistics_destroy(account->statistics);
	nesting_destroy(account->nesting);
	for (struct activation *spare; (spare = account->spare); free(spare))
		account->spare = spare->outer;
	hmfree(account->awaited);
	free(account->totals);
	free(account);
}

static struct account_thread *thread_create(struct account *account, struct family *family, int pid, int tid)
{
	struct account_thread *thread = allocate(1, sizeof *thread + account->options.channel_count * sizeof(uint64_t));
	*thread = (struct account_thread){
		.account = account, .family = family, .serial = ++account->threads, .pid = pid, .tid = tid
	};
	thread->own.thread = thread->frameless.thread = thread;
	TAILQ_INIT(&thread->open);
	return thread;
}

struct account_thread *account_thread_begin(struct account *account, struct account_thread *sibling, int pid, int tid)
{
	struct family *family = sibling ? sibling->family : NEW(struct family);
	family->members++;
	return thread_create(account, family, pid, tid);
}

static void thread_destroy(struct account_thread *thread)
{
	arrfree(thread->summary.regions);
	arrfree(thread->summary.activations);
	free(thread);
}

static inline void attach(struct account_thread *thread, struct activation *activation)
{
	TAILQ_INSERT_TAIL(&thread->open, activation, on_thread);
	if (thread->account->options.keeps_open_regions)
		summary_change(thread, activation, 1);
}

static inline void detach(struct account_thread *thread, struct activation *activation)
{
	TAILQ_REMOVE(&thread->open, activation, on_thread);
	if (thread->account->options.keeps_open_regions)
		summary_change(thread, activation, -1);
}

// The map is kept only while the stack is deep, as a search is quicker until then.
static void index_top(struct stack *stack)
{
	size_t depth = arrlenu(stack->open);
	if (depth == SHALLOW + 1)
		hmfree(stack->innermost);
	for (size_t i = depth == SHALLOW + 1 ? 0 : depth - 1; depth > SHALLOW && i < depth; i++)
		hmput(stack->innermost, stack->open[i]->action.region, stack->open[i]);
}

static uint64_t wall_clock(const struct account_thread *thread)
{
	return thread->last[CHANNEL_TIME] + thread->last[CHANNEL_PROBE_TIME];
}

static void end_activation(struct stack *stack, size_t index, enum ending ending)
{
	struct activation *activation = stack->open[index];
	struct account_thread *thread = stack->thread;
	struct account *account = thread->account;
	uint32_t region = activation->action.region;
	for (size_t i = 0; i < account->options.channel_count; i++)
		account->totals[i] = thread->last[i] - activation->counts[i];
	struct outcome outcome = { .region = region,
				   .number = activation->number,
				   .calls = activation->calls,
				   .depth = activation->depth,
				   .doubts = activation->doubts,
				   .ending = ending,
				   .migrated = thread->serial != activation->thread_serial &&
					       thread != thread->family->orphans,
				   .may_overlap = index + 1 < arrlenu(stack->open) || activation->action.thread_bound,
				   .pid = thread->pid,
				   .tid = thread->tid,
				   .thread_serial = thread->serial,
				   .ended = wall_clock(thread),
				   .totals = account->totals,
				   .selves = self_of(account, activation),
				   .missing = thread->missing };
	statistics_add(account->statistics, &outcome);
	if (outcome.number > account->options.skip)
		nesting_add(account->nesting, activation->node, &outcome, activation->begins_node);
	if (activation->return_address && !--hmgetp(account->awaited, activation->return_address)->value)
		(void)hmdel(account->awaited, activation->return_address);
	if (arrlen(stack->open) > SHALLOW && hmget(stack->innermost, region) == activation)
		hmput(stack->innermost, region, activation->outer);
	for (size_t i = index + 1; i < arrlenu(stack->open); i++) // Ranges need not end in order.
		if (stack->open[i]->outer == activation)
			stack->open[i]->outer = activation->outer;
	detach(thread, activation);
	if (index + 1 < arrlenu(stack->open))
		arrdel(stack->open, index);
	else
		(void)arrpop(stack->open);
	activation->outer = account->spare;
	account->spare = activation;
}

static struct activation *top_of(const struct stack *stack)
{
	return arrlen(stack->open) ? arrlast(stack->open) : NULL;
}

static void end_top(struct stack *stack, enum ending ending, unsigned doubts)
{
	top_of(stack)->doubts |= doubts;
	end_activation(stack, arrlenu(stack->open) - 1, ending);
}

static void stack_release(struct stack *stack)
{
	while (top_of(stack))
		end_top(stack, ENDING_UNFINISHED, 0);
	arrfree(stack->open);
	hmfree(stack->innermost);
}

// Threads have separate counters, so the starts are restated in those of the new one. Time has run on meanwhile.
static void move_stack(struct stack *stack, struct account_thread *to)
{
	struct account_thread *from = stack->thread;
	uint64_t idle = wall_clock(to) > wall_clock(from) ? wall_clock(to) - wall_clock(from) : 0;
	FOR_EACH(each, stack->open) {
		struct activation *activation = *each;
		for (size_t i = 0; i < to->account->options.channel_count; i++)
			activation->counts[i] += to->last[i] - from->last[i];
		activation->counts[CHANNEL_TIME] -= idle;
		activation->doubts |= DOUBT_SUSPENDED;
		detach(from, activation);
		attach(to, activation);
	}
	stack->thread = to;
}

static void mark_suspended(const struct stack *stack)
{
	for (size_t i = stack ? arrlenu(stack->open) : 0; i-- && !(stack->open[i]->doubts & DOUBT_SUSPENDED);)
		stack->open[i]->doubts |= DOUBT_SUSPENDED;
}

static struct stack *find_stack(struct account_thread *thread, uint64_t id)
{
	return id ? hmget(thread->family->stacks, id) : &thread->own;
}

static struct stack *switch_to(struct account_thread *thread, uint64_t id)
{
	if (id != thread->current_stack)
		mark_suspended(find_stack(thread, thread->current_stack));
	thread->current_stack = id;
	struct stack *stack = find_stack(thread, id);
	if (!stack) {
		stack = NEW(struct stack);
		stack->thread = thread;
		hmput(thread->family->stacks, id, stack);
	}
	if (stack->thread != thread)
		move_stack(stack, thread);
	return stack;
}

// Ends the activations whose frames are gone.
static void unwind(struct stack *stack, const struct crossing *crossing)
{
	enum ending ending = crossing->arrival == ARRIVAL_EXITING ? ENDING_UNFINISHED : ENDING_UNWOUND;
	for (const struct activation *top; (top = top_of(stack));) {
		// No function that calls setjmp is inlined, so longjmp leaves every copy in the frame where it lands.
		bool copy_left =
			crossing->arrival == ARRIVAL_LONGJMP && top->frame == crossing->frame && top->action.is_inlined;
		if (top->frame >= crossing->frame && !copy_left)
			return;
		if (crossing->arrival != ARRIVAL_PLAIN)
			end_top(stack, ending, 0);
		else if (top->frame == crossing->sp && top->return_address == crossing->address)
			end_top(stack, ENDING_RETURNED, 0);
		else if (top->action.awaits_return && !top->return_address)
			end_top(stack, ENDING_RETURNED, DOUBT_END_UNSEEN);
		else
			end_top(stack, ENDING_UNWOUND, DOUBT_END_UNSEEN);
	}
}

// The activation of this action's scope in `frame`, or for a thread-bound range the innermost in any. Or -1.
static ptrdiff_t find_open(const struct stack *stack, const struct action *action, uint64_t frame)
{
	for (size_t i = arrlenu(stack->open); i-- && (action->thread_bound || stack->open[i]->frame == frame);)
		if (stack->open[i]->action.scope == action->scope && stack->open[i]->action.region == action->region)
			return (ptrdiff_t)i;
	return -1;
}

static void begin_activation(struct stack *stack, const struct action *action, const struct crossing *crossing)
{
	struct account_thread *thread = stack->thread;
	struct account *account = thread->account;
	size_t size = account->options.channel_count * sizeof(uint64_t);
	struct activation *activation = account->spare ? account->spare : allocate(1, sizeof *activation + 2 * size);
	struct activation *outer = innermost_of(stack, action->region);
	account->spare = activation->outer;
	bool continues = outer && ((action->is_part && !outer->action.is_part) ||
				   (outer->action.variant && outer->action.variant < action->variant));
	// One by one, as clearing the whole first takes longer than all the rest.
	activation->action = *action;
	activation->frame = crossing->frame;
	activation->return_address = action->awaits_return ? crossing->return_address : 0;
	activation->crossing = account->crossings;
	activation->thread_serial = thread->serial;
	activation->number = outer ? outer->number : statistics_next_number(account->statistics, action->region);
	activation->calls = !continues;
	activation->depth = outer ? outer->depth + 1 : 0;
	activation->doubts = (action->approximate ? DOUBT_MIXED : 0U) |
			     (crossing->shared_thread ? DOUBT_SUSPENDED : 0U) |
			     (action->is_part && !continues && !crossing->shared_thread ? DOUBT_HEAD_UNSEEN : 0U);
	activation->repeating = activation->cleaning_up = false;
	activation->outer = outer;
	uint32_t parent = enclosing_node(stack);
	activation->node = activation->number > account->options.skip
				   ? nesting_child(account->nesting, parent, action->region)
				   : parent;
	activation->begins_node = activation->node != parent;
	memcpy(activation->counts, thread->last, size);
	memset(self_of(account, activation), 0, size);
	if (activation->return_address) {
		uint64_t waiting = hmget(account->awaited, activation->return_address);
		hmput(account->awaited, activation->return_address, waiting + 1);
	}
	arrput(stack->open, activation);
	index_top(stack);
	attach(thread, activation);
}

// What an earlier crossing left open in this frame lives on only if it may have come here by a jump.
static void end_earlier_tenants(struct stack *stack, const struct crossing *crossing)
{
	for (const struct activation *top; (top = top_of(stack)) && top->frame == crossing->frame;) {
		bool may_jump = top->return_address &&
				(!crossing->return_address || top->return_address == crossing->return_address);
		if (may_jump || top->crossing == stack->thread->account->crossings)
			return;
		end_top(stack, top->action.awaits_return && !top->return_address ? ENDING_RETURNED : ENDING_UNWOUND,
			DOUBT_END_UNSEEN);
	}
}

static void enter(struct stack *stack, const struct action *action, const struct crossing *crossing)
{
	struct account_thread *thread = stack->thread;
	ptrdiff_t index = find_open(stack, action, crossing->frame);
	if (index >= 0 && stack->open[index]->repeating) {
		stack->open[index]->repeating = false;
		return;
	}
	end_earlier_tenants(stack, crossing);
	index = find_open(stack, action, crossing->frame);
	if (index < 0) {
		begin_activation(stack, action, crossing);
		return;
	}
	// A loop of tail calls has come round. All its calls end together, so one record does for them.
	struct activation *activation = stack->open[index];
	activation->calls += activation->calls > 0;
	activation->crossing = thread->account->crossings;
	TAILQ_REMOVE(&thread->open, activation, on_thread);
	TAILQ_INSERT_TAIL(&thread->open, activation, on_thread);
}

static void apply(struct stack *stack, const struct action *action, const struct crossing *crossing)
{
	static const enum ending endings[] = { [ARRIVAL_EXCEPTION] = ENDING_UNWOUND,
					       [ARRIVAL_LONGJMP] = ENDING_UNWOUND,
					       [ARRIVAL_EXITING] = ENDING_UNFINISHED };
	ptrdiff_t index = find_open(stack, action, crossing->frame);
	switch (action->kind) {
	case ACTION_ENTER:
		enter(stack, action, crossing);
		break;
	case ACTION_OPEN:
		if (index < 0 || stack->open[index]->frame > crossing->frame)
			begin_activation(stack, action, crossing);
		break;
	case ACTION_CLOSE:
	case ACTION_CLOSE_LATE:
		if (index < 0)
			break;
		stack->open[index]->doubts |= action->approximate ? DOUBT_MIXED : 0U;
		end_activation(stack, (size_t)index,
			       stack->open[index]->cleaning_up ? ENDING_UNWOUND : endings[crossing->arrival]);
		break;
	case ACTION_REPEAT:
		if (index >= 0)
			stack->open[index]->repeating = crossing->jump_taken;
		break;
	case ACTION_RETURN:
		while (top_of(stack) && top_of(stack)->frame == crossing->frame)
			end_top(stack, ENDING_RETURNED, 0);
		break;
	}
}

static void note_landing(const struct stack *stack, const struct crossing *crossing)
{
	for (size_t i = arrlenu(stack->open); i-- && stack->open[i]->frame == crossing->frame;)
		stack->open[i]->cleaning_up = stack->open[i]->action.is_inlined;
}

static void note_catch(const struct stack *stack)
{
	for (size_t i = arrlenu(stack->open); i-- && stack->open[i]->frame == top_of(stack)->frame;)
		stack->open[i]->cleaning_up = false;
}

void account_cross(struct account_thread *thread, const struct crossing *crossing)
{
	thread->account->crossings++;
	advance(thread, crossing->reading);
	struct stack *stack = switch_to(thread, crossing->stack);
	unwind(stack, crossing);
	if (crossing->arrival == ARRIVAL_EXCEPTION)
		note_landing(stack, crossing);
	if (crossing->is_catch)
		note_catch(stack);
	for (size_t i = 0; i < crossing->action_count; i++)
		apply(crossing->actions[i].thread_bound ? &thread->frameless : stack, &crossing->actions[i], crossing);
	if (crossing->stack && !top_of(stack)) {
		(void)hmdel(thread->family->stacks, crossing->stack);
		stack_release(stack);
		free(stack);
	}
}

// Another thread may yet resume the coroutines that this one ran last.
static void hand_over_stacks(struct account_thread *thread)
{
	struct family *family = thread->family;
	if (!family->orphans)
		family->orphans = thread_create(thread->account, family, thread->pid, thread->tid);
	struct account_thread *orphans = family->orphans;
	orphans->last[CHANNEL_TIME] = GREATER(orphans->last[CHANNEL_TIME], wall_clock(thread));
	for (ptrdiff_t i = 0; i < hmlen(family->stacks) && !TAILQ_EMPTY(&thread->open); i++)
		if (family->stacks[i].value->thread == thread)
			move_stack(family->stacks[i].value, orphans);
}

static void family_destroy(struct family *family)
{
	for (ptrdiff_t i = 0; i < hmlen(family->stacks); i++) {
		stack_release(family->stacks[i].value);
		free(family->stacks[i].value);
	}
	hmfree(family->stacks);
	if (family->orphans)
		thread_destroy(family->orphans);
	free(family);
}

void account_thread_end(struct account_thread *thread, struct reading last, const char *name)
{
	struct family *family = thread->family;
	advance(thread, last);
	stack_release(&thread->own);
	stack_release(&thread->frameless);
	hand_over_stacks(thread);
	if (!--family->members)
		family_destroy(family);
	statistics_name_thread(thread->account->statistics, thread->serial, name);
	thread_destroy(thread);
}

bool account_has_open(const struct account_thread *thread)
{
	return !TAILQ_EMPTY(&thread->open) || hmlen(thread->family->stacks);
}

uint64_t account_open_since(const struct account_thread *thread)
{
	const struct activation *oldest = TAILQ_FIRST(&thread->open);
	return oldest ? oldest->counts[CHANNEL_TIME] + oldest->counts[CHANNEL_PROBE_TIME] : UINT64_MAX;
}

bool account_awaits(struct account *account, uint64_t address)
{
	return hmgeti(account->awaited, address) >= 0;
}

void account_result(const struct account *account, uint32_t region, struct region_result *result)
{
	statistics_result(account->statistics, region, result);
}

bool account_tree(const struct account *account, const char *const *names, struct tree_node **tree)
{
	return nesting_result(account->nesting, names, tree);
}

uint64_t account_calls(const struct account *account, uint32_t *busiest)
{
	return statistics_calls(account->statistics, busiest);
}
