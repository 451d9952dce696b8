#include "account/threads.h"

enum { EPOCH_BITS = 40 };

static uint64_t lesser(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static uint64_t surplus(uint64_t value, uint64_t over)
{
	return value > over ? value - over : 0;
}

static void bind_stack(struct account_thread *thread, struct stack *stack)
{
	const struct account_settings *settings = &thread->family->settings;
	stack->thread = thread;
	stack->thread_serial = thread->serial;
	stack->base->node = &thread->root;
	stack->base->self = &thread->unclaimed;
	for (size_t i = 0; i < settings->channel_count; i++)
		stack->counts[settings->channel_count + i] = thread->counts[i];
}

static struct stack *create_stack(struct account_thread *thread, uint64_t id)
{
	struct stack *stack =
		host_allocate(thread, sizeof *stack + 2 * sizeof(uint64_t) * thread->family->settings.channel_count);
	stack->top = stack->base = host_allocate(
		thread, thread->details_at ? thread->details_at + sizeof(struct call_details) : sizeof *stack->base);
	stack->base->frame = UINT64_MAX;
	stack->base->below = stack->base;
	stack->id = id;
	stack->time = thread->time;
	stack->wall = thread->wall;
	bind_stack(thread, stack);
	return stack;
}

static struct stack *renew_stack(struct account_thread *thread, struct stack *stack)
{
	if (!stack)
		return create_stack(thread, 0);
	stack->top = stack->base;
	stack->time = stack->wall = stack->time_offset = stack->log.count = 0;
	for (size_t i = 0; i < STACK_BUCKETS; i++)
		stack->innermost[i] = NULL;
	bind_stack(thread, stack);
	return stack;
}

static uint8_t count_plain_events(const struct account_settings *settings)
{
	uint32_t count = settings->event_count - 1;
	for (uint32_t i = 0; i < count; i++)
		if (settings->events[i + 1].count != FIRST_EVENT_CHANNEL + i ||
		    settings->is_clock[FIRST_EVENT_CHANNEL + i])
			return 0;
	return settings->channel_count == FIRST_EVENT_CHANNEL + count && count <= UINT8_MAX ? (uint8_t)count : 0;
}

void account_thread_init(struct account_thread *thread, struct account_family *family, uint64_t serial)
{
	size_t channels = family->settings.channel_count;
	if (thread->family) {
		sums_clear(thread);
	} else {
		thread->family = family;
		thread->cached_buckets = host_allocate(thread, FIRST_CACHED_BUCKETS * sizeof(uint64_t));
		thread->bucket_mask = FIRST_CACHED_BUCKETS - 1;
		thread->counts = host_allocate(thread, 3 * channels * sizeof(uint64_t));
		thread->scratch = thread->counts + channels;
		thread->gap_counts = thread->scratch + channels;
		thread->missing = host_allocate(thread, channels);
		thread->details_at =
			family->settings.details.slot_count ? (uint32_t)details_offset(&family->settings) : 0;
		thread->details = family->settings.details;
		thread->run_details = run_details(&family->settings);
		thread->root.region = UINT32_MAX;
		thread->last_node = &thread->root;
	}
	for (size_t i = 0; i < channels; i++) {
		thread->counts[i] = 0;
		thread->missing[i] = family->settings.is_uncounted[i];
	}
	thread->epoch = serial << EPOCH_BITS;
	thread->time = thread->wall = thread->suspended_count = 0;
	thread->announces = family->settings.announces;
	thread->has_steady_events = !thread->announces && !thread->details_at;
	for (size_t i = 0; i < family->settings.event_count; i++)
		thread->has_steady_events &=
			!family->settings.events[i].running && !thread->missing[family->settings.events[i].count];
	thread->counted_events = thread->has_steady_events ? count_plain_events(&family->settings) : 0;
	thread->is_never_quiet = thread->has_begun_read = false;
	thread->open_reads = 0;
	thread->seed = (uint32_t)spread_key(serial);
	thread->current = thread->own = renew_stack(thread, thread->own);
	thread->frameless = renew_stack(thread, thread->frameless);
	thread->nowhere = renew_stack(thread, thread->nowhere);
	thread->rival = NULL;
	thread->rival_crossing = 0;
	account_choose_latest(thread);
	// Last, as the thread may be killed at any point, and until now has nothing to collect.
	thread->own->thread_serial = thread->frameless->thread_serial = thread->nowhere->thread_serial = serial;
	__atomic_store_n(&thread->serial, serial, __ATOMIC_RELEASE);
}

// A stack runs on one thread at a time, so no other can be adding the same.
struct stack *account_stack(struct account_thread *thread, uint64_t id)
{
	if (!id || id == NO_STACK)
		return id ? thread->nowhere : thread->own;
	if (thread->current->id == id)
		return thread->current;
	struct stack **stacks = family_table(thread, (void **)&thread->family->stacks),
		     **chain = &stacks[spread_key(id) % FAMILY_BUCKETS], *stack;
	for (stack = __atomic_load_n(chain, __ATOMIC_ACQUIRE); stack; stack = stack->next_in_bucket)
		if (stack->id == id)
			return stack;
	stack = create_stack(thread, id);
	while (!__atomic_compare_exchange_n(chain, &stack->next_in_bucket, stack, false, __ATOMIC_ACQ_REL,
					    __ATOMIC_ACQUIRE))
		continue;
	return stack;
}

// `changes` is by channel, as the counts are kept, or NULL. The activations may be on a stack that another thread has
// just taken, so only their regions are used.
static void credit(struct account_thread *thread, const struct activation *activation, uint64_t time,
		   const uint64_t *changes)
{
	const struct account_settings *settings = &thread->family->settings;
	for (; activation->frame != UINT64_MAX; activation = activation->below) {
		struct region_sums *sums =
			activation->flags & IS_SKIPPED ? NULL : sums_of(thread, activation->action.region);
		uint64_t *selves = sums && changes ? event_selves(sums_events(thread, sums), settings) : NULL;
		if (sums)
			sums->self += time;
		for (size_t i = FIRST_EVENT_CHANNEL; selves && i < settings->channel_count; i++)
			selves[i] += changes[i];
		if (!(activation->flags & IS_TWIN))
			return;
	}
}

void account_credit_twins(struct account_thread *thread, uint64_t time)
{
	credit(thread, thread->latest->below, time, NULL);
}

void account_choose_latest(struct account_thread *thread)
{
	struct activation *top = thread->current->top;
	bool keeps_own = thread->current->is_goroutine && top != thread->current->base;
	thread->latest = !keeps_own && thread->rival_crossing > top->crossing ? thread->rival : top;
	thread->has_twins = thread->latest->flags & IS_TWIN;
	thread->self = thread->latest->frame == UINT64_MAX || thread->latest->flags & IS_SKIPPED
			       ? &thread->unclaimed
			       : &sums_of(thread, thread->latest->action.region)->self;
}

static bool is_still_suspended(const struct account_thread *thread, const struct suspended_stack *entry)
{
	return entry->stack != thread->current && entry->stack->thread_serial == thread->serial &&
	       entry->stack->top->crossing == entry->crossing;
}

void account_find_rival(struct account_thread *thread)
{
	while (thread->suspended_count && !is_still_suspended(thread, &thread->suspended[thread->suspended_count - 1]))
		thread->suspended_count--;
	thread->rival = thread->frameless->top;
	const struct suspended_stack *newest =
		thread->suspended_count ? &thread->suspended[thread->suspended_count - 1] : NULL;
	if (newest && newest->crossing > thread->rival->crossing)
		thread->rival = newest->stack->top;
	thread->rival_crossing = thread->rival->crossing;
}

static void make_room_for_suspended(struct account_thread *thread)
{
	struct suspended_stack *former = thread->suspended;
	uint32_t count = thread->suspended_count, kept = 0;
	for (uint32_t i = 0; i < count; i++)
		kept += is_still_suspended(thread, &former[i]);
	if (kept >= count / 2) {
		thread->suspended_room = 2 * count + 8;
		thread->suspended = host_allocate(thread, thread->suspended_room * sizeof *former);
	}
	thread->suspended_count = 0;
	for (uint32_t i = 0; i < count; i++)
		if (is_still_suspended(thread, &former[i]))
			thread->suspended[thread->suspended_count++] = former[i];
}

static void list_suspended(struct account_thread *thread, struct stack *stack)
{
	struct suspended_stack entry = { stack->top->crossing, stack };
	if (!entry.crossing || stack->is_goroutine || stack->thread_serial != thread->serial)
		return;
	if (thread->suspended_count == thread->suspended_room)
		make_room_for_suspended(thread);
	uint32_t at = 0;
	for (uint32_t end = thread->suspended_count; at < end;) {
		uint32_t middle = (at + end) / 2;
		if (thread->suspended[middle].crossing < entry.crossing)
			at = middle + 1;
		else
			end = middle;
	}
	if (at == thread->suspended_count || thread->suspended[at].crossing != entry.crossing)
		for (uint32_t i = thread->suspended_count++; i > at; i--)
			thread->suspended[i] = thread->suspended[i - 1];
	thread->suspended[at] = entry;
}

static uint64_t run_delay(const struct account_thread *thread)
{
	return __atomic_load_n(&thread->family->settings.run->delay, __ATOMIC_RELAXED);
}

// What other threads have lost to probes since this was last asked.
static uint64_t take_delay(struct account_thread *thread, uint64_t probe_time)
{
	uint64_t delay = run_delay(thread),
		 others = surplus(delay - thread->delay_seen, probe_time - thread->probe_time_seen);
	thread->delay_seen = delay;
	thread->probe_time_seen = probe_time;
	return others;
}

void account_share_delay(struct account_thread *thread, uint64_t time)
{
	__atomic_fetch_add(&thread->family->settings.run->delay, time, __ATOMIC_RELAXED);
	take_delay(thread, thread->wall - thread->time);
}

static void note_missing(struct account_thread *thread, const bool *missing)
{
	const struct account_settings *settings = &thread->family->settings;
	bool *noted = thread->missing, differs = false;
	for (size_t i = FIRST_EVENT_CHANNEL, count = settings->channel_count; i < count; i++)
		differs |= (noted[i] = missing[i]) != settings->is_uncounted[i];
	thread->is_never_quiet |= differs;
}

void account_advance(struct account_thread *thread, struct reading reading)
{
	const struct account_settings *settings = &thread->family->settings;
	uint64_t now = reading.channels[CHANNEL_TIME], time = now - thread->time, *changes = thread->scratch;
	uint64_t waited = time; // Without a clock, any of it may have been spent waiting.
	if (!thread->wall)
		take_delay(thread, reading.channels[CHANNEL_PROBE_TIME]);
	if (reading.missing)
		note_missing(thread, reading.missing);
	uint64_t any = changes[CHANNEL_TRAPS] = reading.channels[CHANNEL_TRAPS] - thread->counts[CHANNEL_TRAPS];
	for (size_t i = CHANNEL_PREEMPTED; i < settings->channel_count; i++) {
		bool is_clock = settings->is_clock[i];
		any |= changes[i] = reading.channels[i] - (is_clock ? now : 0) - thread->counts[i];
		waited = is_clock && !thread->missing[i] ? lesser(-changes[i], time) : waited;
	}
	any |= changes[CHANNEL_DELAY] =
		time >= LONG_INTERVAL ? lesser(take_delay(thread, reading.channels[CHANNEL_PROBE_TIME]), waited) : 0;
	if (!thread->current->is_goroutine || thread->latest == thread->rival)
		credit(thread, thread->latest, time, any ? changes : NULL);
	for (size_t i = CHANNEL_TRAPS; any && i < settings->channel_count; i++)
		thread->counts[i] += changes[i];
	thread->epoch += any != 0;
	thread->time = now;
	thread->wall = now + reading.channels[CHANNEL_PROBE_TIME];
}

// Those below the first that is marked were marked with it, apart from a few that a loop of tail calls has reordered.
void account_mark_eventful(const struct account_settings *settings, const struct stack *stack, bool was_suspended)
{
	uint64_t marked_frame = UINT64_MAX;
	for (struct activation *each = stack->top; each != stack->base && each->frame <= marked_frame;
	     each = each->below) {
		if (each->flags & IS_EVENTFUL && (!was_suspended || each->doubts & DOUBT_SUSPENDED))
			marked_frame = each->frame;
		for (size_t i = CHANNEL_TRAPS; !(each->flags & IS_EVENTFUL) && i < settings->channel_count; i++)
			each->starts[i] = stack->counts[i];
		each->flags |= IS_EVENTFUL;
		each->doubts |= was_suspended ? DOUBT_SUSPENDED : 0;
	}
}

static void take_stack(struct account_thread *thread, struct stack *stack, bool migrates)
{
	for (const struct activation *each = stack->top; each != stack->base; each = each->below)
		host_observe(stack, each, -1);
	bind_stack(thread, stack);
	for (struct activation *each = stack->base; each != stack->top;) {
		each = each->above;
		each->flags |= migrates ? HAS_MIGRATED : 0;
		activation_rebind(thread, each);
		host_observe(stack, each, 1);
	}
	thread->crossings++;
}

// Gives a stack what has passed since its latest crossing. On another thread that is only time. A goroutine that was
// away may have been asleep, which the probes of others did not prolong, so their time is not taken from it.
static void catch_up(struct account_thread *thread, struct stack *stack, bool was_suspended, bool may_migrate)
{
	const struct account_settings *settings = &thread->family->settings;
	bool is_own = stack->thread_serial == thread->serial,
	     by_wall = !is_own || (stack->is_goroutine && was_suspended);
	uint64_t on_thread = is_own ? thread->time + stack->time_offset - stack->time : 0;
	uint64_t time = by_wall ? surplus(thread->wall, stack->wall) : on_thread;
	uint64_t *changes = NULL, *seen = stack->counts + settings->channel_count;
	if (stack->epoch != thread->epoch) {
		uint64_t delay = stack->id ? run_delay(thread) : 0;
		account_mark_eventful(settings, stack, was_suspended || !is_own);
		changes = thread->scratch;
		for (size_t i = CHANNEL_TRAPS; i < settings->channel_count; i++) {
			changes[i] = (is_own ? thread->counts[i] - seen[i] : 0) +
				     (settings->is_clock[i] ? on_thread - time : 0);
			if (i == CHANNEL_DELAY && by_wall)
				changes[i] = lesser(delay - stack->delay_seen, time);
			stack->counts[i] += changes[i];
			seen[i] = thread->counts[i];
		}
		stack->epoch = thread->epoch;
		stack->delay_seen = delay;
	}
	if (!is_own)
		take_stack(thread, stack, may_migrate);
	if (stack->is_goroutine)
		credit(thread, stack->top, time, changes);
	stack->time += time;
	stack->time_offset = stack->time - thread->time;
	// The cores' clocks may differ a little.
	stack->wall = by_wall ? stack->wall + time : thread->wall;
}

void account_apply(struct account_thread *thread, const struct crossing *crossing)
{
	struct stack *stack = thread->current;
	if (stack->top->frame <= crossing->frame)
		activations_unwind(thread, stack, crossing);
	if (UNLIKELY(crossing->arrival == ARRIVAL_EXCEPTION || crossing->is_catch))
		activations_note_landing(stack, crossing);
	for (const struct action *action = crossing->actions;
	     action && action < crossing->actions + crossing->action_count; action++) {
		if (LIKELY(!action->thread_bound)) {
			activations_apply(thread, stack, action, crossing);
			continue;
		}
		catch_up(thread, thread->frameless, false, false);
		// It lies inside whichever was opened later.
		struct activation *top = thread->frameless->top;
		struct call_node *own_node = top->node;
		if (action->kind == ACTION_OPEN && stack->top->crossing > top->crossing)
			top->node = stack->top->node;
		activations_apply(thread, thread->frameless, action, crossing);
		top->node = own_node;
		account_find_rival(thread);
	}
	account_finish_crossing(thread, stack->top);
}

// What account_advance and catch_up come to for a short interval on one stack, in which one activation gets `self`.
static void pass_in_place(struct account_thread *thread, struct stack *stack, struct reading reading)
{
	const struct account_settings *settings = &thread->family->settings;
	const size_t count = settings->channel_count;
	uint64_t now = reading.channels[CHANNEL_TIME], *selves = NULL;
	if (reading.missing)
		note_missing(thread, reading.missing);
	for (size_t i = CHANNEL_TRAPS; i < count; i++) {
		uint64_t change = reading.channels[i] - (settings->is_clock[i] ? now : 0) - thread->counts[i];
		if (!change || i == CHANNEL_DELAY)
			continue;
		if (!selves) {
			account_mark_eventful(settings, stack, false);
			selves = thread->self == &thread->unclaimed
					 ? thread->scratch
					 : event_selves(sums_events(thread, stack->top->sums), settings);
			stack->epoch = ++thread->epoch;
			stack->delay_seen = stack->id ? run_delay(thread) : 0;
		}
		stack->counts[count + i] = thread->counts[i] += change;
		stack->counts[i] += change;
		selves[i] += i >= FIRST_EVENT_CHANNEL ? change : 0;
	}
	account_pass_time(thread, now - thread->time, now + reading.channels[CHANNEL_PROBE_TIME]);
}

void account_cross(struct account_thread *thread, const struct crossing *crossing)
{
	struct stack *stack = account_stack(thread, crossing->stack), *former = thread->current;
	if (stack == former && stack->is_goroutine == crossing->is_goroutine &&
	    account_passes_in_place(thread, crossing->reading.channels[CHANNEL_TIME])) {
		pass_in_place(thread, stack, crossing->reading);
		account_apply(thread, crossing);
		return;
	}
	account_advance(thread, crossing->reading);
	thread->crossings++;
	thread->current = stack;
	stack->is_goroutine = crossing->is_goroutine;
	if (stack != former) {
		thread->epoch++;
		list_suspended(thread, former);
	}
	catch_up(thread, stack, stack != former, true);
	account_find_rival(thread);
	account_apply(thread, crossing);
}

void account_end_stack(struct account_thread *thread, struct stack *stack)
{
	catch_up(thread, stack, stack != thread->current && stack != thread->frameless, false);
	while (stack->top != stack->base)
		activation_end(thread, stack, stack->top, ENDING_UNFINISHED);
}
