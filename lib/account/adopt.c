#include "account/adopt.h"

#include "account/threads.h"
#include "base/containers.h"

// A node of the thread's tree in the program.
struct remote_node {
	uint32_t parent, region, depth;
};

// An array, by index.
static struct remote_node *read_tree(const struct memory_view *view, const struct account_thread *remote)
{
	struct remote_node *nodes = NULL;
	arrput(nodes, (struct remote_node){ 0 });
	for (struct call_node node = remote->root; VIEW_GET(view, node.next, &node) && node.index == arrlenu(nodes) &&
						   node.parent < node.index && node.region < *view->region_count &&
						   nodes[node.parent].depth < DEEPEST_NODE;) {
		struct remote_node copy = { node.parent, node.region, nodes[node.parent].depth + 1 };
		arrput(nodes, copy);
	}
	return nodes;
}

// Only those of open calls are made, as the whole tree again for each thread would double the memory.
static struct call_node *own_node(struct account_thread *thread, const struct remote_node *nodes, uint32_t index)
{
	if (!index)
		return &thread->root;
	struct region_sums *sums = sums_of(thread, nodes[index].region);
	sums_find_node(thread, sums, own_node(thread, nodes, nodes[index].parent));
	return sums->node;
}

// Its bools must be 0 or 1.
static bool is_action(const struct action *action)
{
	const uint8_t *flags = (const uint8_t *)action + offsetof(struct action, awaits_return);
	for (size_t i = 0; i <= offsetof(struct action, approximate) - offsetof(struct action, awaits_return); i++)
		if (flags[i] > 1)
			return false;
	return true;
}

// The self that the region has gained in the program since its last outermost call goes to the group of the next.
static void owe_selves(struct account_thread *thread, struct region_sums *sums, const struct memory_view *view,
		       const struct region_sums *address)
{
	const struct account_settings *settings = &thread->family->settings;
	SCOPED(free) struct region_details *details = allocate(1, region_details_size(settings));
	SCOPED(free) struct event_sums *events = allocate(1, event_sums_size(settings));
	struct region_sums remote;
	if (!VIEW_GET(view, address, &remote))
		return;
	view_copy(view, (uintptr_t)remote.details, details, region_details_size(settings));
	view_copy(view, (uintptr_t)remote.events, events, event_sums_size(settings));
	uint64_t *grouped = sums_details(thread, sums)->grouped_selves;
	const uint64_t *selves = event_selves(sums_events(thread, sums), settings);
	grouped[CHANNEL_TIME] = sums->self - (remote.self - details->grouped_selves[CHANNEL_TIME]);
	for (size_t i = FIRST_EVENT_CHANNEL; i < settings->channel_count; i++)
		grouped[i] = selves[i] - (event_selves(events, settings)[i] - details->grouped_selves[i]);
}

static bool copy_log(struct account_thread *thread, struct inner_log *log, const struct memory_view *view,
		     struct inner_log remote)
{
	size_t size = remote.count * sizeof *remote.entries;
	log->serials = remote.serials;
	log->count = 0;
	if (!size)
		return true;
	const void *found = view->find(view, (uintptr_t)remote.entries, size);
	if (!found)
		return false;
	log->entries = memcpy(host_allocate(thread, size), found, size);
	log->room = remote.count;
	for (size_t i = 0; i < remote.count; i++)
		if (log->entries[i].region >= *view->region_count)
			return false;
	log->count = remote.count;
	return true;
}

// `nodes` is NULL if the stack may have another thread's.
static bool copy_activation(struct account_thread *thread, struct stack *stack, const struct memory_view *view,
			    const struct activation *remote, const struct remote_node *nodes)
{
	struct call_node node;
	if (remote->action.region >= *view->region_count || !is_action(&remote->action) ||
	    remote->doubts >= DOUBT_LIMIT || remote->time > stack->time || remote->wall > stack->wall ||
	    remote->frame == UINT64_MAX || remote->calls >> 56)
		return false;
	struct activation *copy = activation_take_spare(thread, stack, sums_of(thread, remote->action.region));
	uint64_t crossings = thread->crossings;
	copy->frame = remote->frame;
	copy->return_address = remote->return_address;
	memcpy(&copy->number, &remote->number,
	       activation_size(&thread->family->settings) - offsetof(struct activation, number));
	// Another thread's gaps are gone with it.
	if (!thread->family->settings.reads_on_demand || stack->thread_serial != thread->serial)
		copy->flags &= (uint8_t)~IS_READ;
	if (thread->details_at) // The code is the program's, so the result of this call is not read.
		details_of(thread, copy)->code = NULL;
	if (thread->family->settings.details.has_groups && nodes)
		owe_selves(thread, copy->sums, view, remote->sums);
	uint8_t flags = copy->flags;
	activation_rebind(thread, copy);
	if (nodes && VIEW_GET(view, remote->node, &node) && node.index && node.index < arrlenu(nodes)) {
		copy->node = own_node(thread, nodes, node.index);
		copy->flags = flags;
	}
	if (nodes) {
		copy->crossing = LESSER(remote->crossing, crossings);
		thread->crossings = crossings;
	}
	stack->top = copy;
	host_observe(stack, copy, 1);
	return true;
}

static bool copy_stack(struct account_thread *thread, struct stack *stack, const struct memory_view *view,
		       const struct stack *address, const struct remote_node *nodes, size_t *left)
{
	size_t counts_size = thread->family->settings.channel_count * sizeof(uint64_t);
	struct stack remote;
	size_t size = activation_size(&thread->family->settings);
	SCOPED(free) struct activation *each = allocate(1, size);
	if (stack->top != stack->base || !VIEW_GET(view, address, &remote) || !VIEW_GET(view, remote.base, each) ||
	    !view_copy(view, (uintptr_t)address + offsetof(struct stack, counts), stack->counts, 2 * counts_size) ||
	    !copy_log(thread, &stack->log, view, remote.log))
		return false;
	stack->time = remote.time;
	stack->wall = remote.wall;
	stack->time_offset = remote.time_offset;
	stack->delay_seen = remote.delay_seen;
	stack->epoch = remote.epoch;
	stack->is_goroutine = *(const uint8_t *)&remote.is_goroutine;
	stack->thread_serial = remote.thread_serial == thread->serial ? thread->serial : UINT64_MAX;
	for (const struct activation *at = remote.base; at != remote.top;) {
		at = each->above;
		if (!(*left)-- || !view_copy(view, (uintptr_t)at, each, size) ||
		    !copy_activation(thread, stack, view, each, nodes))
			return false;
	}
	return true;
}

static void go_on(struct account_thread *thread, struct stack *current)
{
	thread->current = current;
	account_find_rival(thread);
	account_choose_latest(thread);
}

bool adopt_thread(struct account_thread *thread, const struct memory_view *view, uint64_t address, uint64_t *current)
{
	struct account_thread remote;
	struct stack running;
	size_t counts_size = thread->family->settings.channel_count * sizeof(uint64_t);
	size_t left = view->size / sizeof(struct activation);
	if (!VIEW_GET(view, address, &remote) || !VIEW_GET(view, remote.current, &running) ||
	    remote.time > remote.wall || !view_copy(view, (uintptr_t)remote.counts, thread->counts, counts_size) ||
	    !view_copy(view, (uintptr_t)remote.gap_counts, thread->gap_counts, counts_size))
		return false;
	thread->time = remote.time;
	thread->wall = remote.wall;
	thread->crossings = remote.crossings;
	thread->epoch = remote.epoch;
	thread->delay_seen = remote.delay_seen;
	thread->probe_time_seen = remote.probe_time_seen;
	SCOPED(array_free) struct remote_node *nodes = read_tree(view, &remote);
	bool whole = copy_stack(thread, thread->own, view, remote.own, nodes, &left) &&
		     copy_stack(thread, thread->frameless, view, remote.frameless, nodes, &left);
	*current = running.id;
	go_on(thread, remote.current == remote.own ? thread->own : thread->nowhere);
	return whole;
}

bool adopt_stacks(struct account_thread *thread, const struct memory_view *view, uint64_t family, uint64_t current)
{
	struct account_family remote;
	size_t left = view->size / sizeof(struct activation);
	if (!VIEW_GET(view, family, &remote))
		return false;
	for (size_t i = 0; remote.stacks && i < FAMILY_BUCKETS; i++) {
		struct stack each;
		if (!VIEW_GET(view, (uintptr_t)remote.stacks + i * sizeof(void *), &each.next_in_bucket))
			return false;
		for (const struct stack *address; (address = each.next_in_bucket);) {
			if (!left-- || !VIEW_GET(view, address, &each) || !each.id || each.id == NO_STACK)
				return false;
			struct stack *stack = each.top != each.base ? account_stack(thread, each.id) : NULL;
			// A thread that trapped may have something open on the same stack, which is then the later.
			if (stack && stack->top != stack->base)
				stack = account_stack(thread, ~each.id);
			if (stack && !copy_stack(thread, stack, view, address, NULL, &left))
				return false;
			if (stack && each.id == current && each.thread_serial == thread->serial)
				go_on(thread, stack);
		}
	}
	return true;
}
