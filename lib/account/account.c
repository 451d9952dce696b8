#include "account/account.h"

#include "account/adopt.h"
#include "account/figures.h"
#include "account/run_details.h"
#include "base/address_map.h"

enum { FEW_NUMBERED_REGIONS = 1 << 14, MANY_NUMBERED_REGIONS = 1 << 20 };

struct account {
	struct account_options options;
	struct account_settings settings;
	struct run_counts *own_counts;
	bool *no_channel; // All false.
	struct statistics *statistics;
	struct hosted_thread **threads; // array: those that have not ended
	uint64_t serials;
	struct address_map awaited; // How many activations will return to an address
	struct call_record *record;
	double *call_totals;
};

struct hosted_family {
	struct account_family family;
	void **blocks;		      // array: all that it has allocated
	struct hosted_thread **spare; // array
	size_t members;
	int64_t open_elsewhere;	       // Activations on stacks that are no thread's own.
	struct bucket_balance balance; // Of the threads that were moved.
};

struct hosted_thread {
	struct account_thread thread;
	struct account *account;
	struct hosted_family *family;
	int pid, tid;
	size_t index; // In the account's threads.
	struct summary summary;
	const struct memory_view *view; // Not NULL while it has been moved.
	uint64_t address;
	uint64_t recalled_stack; // The id of the one that it was on.
};

struct account *account_create(const struct account_options *options)
{
	struct account *account = NEW(struct account);
	account->options = *options;
	account->no_channel = allocate(options->channel_count, sizeof(bool));
	// These need every call's exact number. Otherwise it only tells which was the slowest.
	bool needs_numbers = options->skip || options->on_call;
	account->settings = (struct account_settings){
		.channel_count = (uint32_t)options->channel_count,
		.event_count = (uint32_t)options->event_count,
		.events = options->events,
		.is_clock = options->is_clock ? options->is_clock : account->no_channel,
		.is_uncounted = options->is_uncounted ? options->is_uncounted : account->no_channel,
		.skip = options->skip,
		.announces = options->on_call,
		.details = options->details,
		.numbered_regions = needs_numbers ? MANY_NUMBERED_REGIONS : FEW_NUMBERED_REGIONS,
	};
	account->settings.run = account->own_counts = allocate(1, account_run_counts_size(account));
	account->statistics = statistics_create((struct record_reader){ &account->options, &account->settings });
	account->record = allocate(1, call_record_size(&account->settings));
	account->call_totals = allocate(options->event_count, sizeof(double));
	return account;
}

void account_destroy(struct account *account)
{
	if (!account)
		return;
	statistics_destroy(account->statistics);
	address_map_clear(&account->awaited);
	arrfree(account->threads);
	free(account->own_counts);
	free(account->no_channel);
	free(account->record);
	free(account->call_totals);
	free(account);
}

const struct account_settings *account_settings(const struct account *account)
{
	return &account->settings;
}

size_t account_run_counts_size(const struct account *account)
{
	return sizeof(struct run_counts) + account->settings.numbered_regions * sizeof(uint64_t) +
	       (account->settings.details.slot_count ? sizeof(struct run_details) : 0);
}

void account_place_run_counts(struct account *account, void *memory)
{
	account->settings.run = memory;
}

void account_read_on_demand(struct account *account)
{
	account->settings.reads_on_demand = true;
}

double account_delay(const struct account *account)
{
	return (double)account->settings.run->delay;
}

void account_add_delay(struct account *account, uint64_t time)
{
	__atomic_fetch_add(&account->settings.run->delay, time, __ATOMIC_RELAXED);
}

static struct hosted_thread *host_of(const struct account_thread *thread)
{
	return thread->host;
}

void *host_allocate(struct account_thread *thread, size_t size)
{
	void *block = allocate(1, size);
	arrput(host_of(thread)->family->blocks, block);
	return block;
}

struct call_record *host_begin_record(struct account_thread *thread)
{
	return host_of(thread)->account->record;
}

void host_end_record(struct account_thread *thread)
{
	account_announce(thread, host_of(thread)->account->record, 0);
}

enum read_budget host_read_budget(const struct account_thread *thread __attribute__((unused)))
{
	return BUDGET_AMPLE;
}

void host_close_gap(struct account_thread *thread __attribute__((unused)))
{
}

static __attribute__((noinline)) void count_awaited(struct address_map *awaited, uint64_t address, int change)
{
	uintptr_t former = (uintptr_t)address_map_get(awaited, address), now = former + (uintptr_t)change;
	if (!former)
		address_map_add(awaited, address, (void *)now);
	else if (now)
		address_map_slot(awaited, address)->value = (void *)now;
	else
		address_map_remove(awaited, address);
}

void host_observe(const struct stack *stack, const struct activation *activation, int change)
{
	struct hosted_thread *host = host_of(stack->thread);
	if (stack->id)
		host->family->open_elsewhere += change;
	if (host->account->options.keeps_open_regions && stack->thread_serial == stack->thread->serial)
		summary_change(&host->summary, activation, change);
	if (activation->return_address)
		count_awaited(&host->account->awaited, activation->return_address, change);
}

bool account_announce(struct account_thread *thread, struct call_record *record, int64_t clock_error)
{
	const struct hosted_thread *host = host_of(thread);
	const struct account *account = host->account;
	struct record_reader reader = account->statistics->reader;
	if (!record_is_sound(record, host->view ? *host->view->region_count : SIZE_MAX))
		return false;
	struct ended_call call = record_read(reader, record, thread->missing, account->call_totals);
	struct shown_value *values = record_shown_values(reader, record, true);
	call.pid = host->pid;
	call.tid = host->tid;
	call.clock_error = clock_error;
	call.values = values;
	account->options.on_call(account->options.context, &call);
	shown_values_free(values);
	return true;
}

struct account_thread *account_thread_begin(struct account *account, struct account_thread *sibling, int pid, int tid)
{
	struct hosted_family *family = sibling ? host_of(sibling)->family : NEW(struct hosted_family);
	struct hosted_thread *host = arrlen(family->spare) ? arrpop(family->spare) : NEW(struct hosted_thread);
	family->family.settings = account->settings;
	family->members++;
	host->thread.host = host;
	host->account = account;
	host->family = family;
	host->pid = pid;
	host->tid = tid;
	host->index = arrlenu(account->threads);
	arrput(account->threads, host);
	account_thread_init(&host->thread, &family->family, ++account->serials);
	return &host->thread;
}

static struct collection collection_of(struct hosted_thread *host, const struct memory_view *view)
{
	return (struct collection){ host->account->statistics,
				    view,
				    view == &own_memory ? NULL : &host->family->balance,
				    { host->thread.serial, host->pid, host->tid } };
}

static void end_family(struct hosted_thread *last)
{
	struct hosted_family *family = last->family;
	collect_rows(collection_of(last, &own_memory), (uintptr_t)&family->family);
	FOR_EACH(block, family->blocks)
		free(*block);
	FOR_EACH(spare, family->spare)
		free(*spare);
	arrfree(family->blocks);
	arrfree(family->spare);
	free(family);
}

void account_thread_end(struct account_thread *thread, struct reading last, const char *name)
{
	struct hosted_thread *host = host_of(thread);
	struct hosted_family *family = host->family;
	struct account *account = host->account;
	account_advance(thread, last);
	account_end_stack(thread, thread->own);
	account_end_stack(thread, thread->frameless);
	// Until then another thread may resume the coroutines that this one ran last.
	bool is_last = !--family->members;
	for (size_t i = 0; is_last && family->open_elsewhere && i < FAMILY_BUCKETS; i++)
		for (struct stack *stack = family->family.stacks[i]; stack; stack = stack->next_in_bucket)
			account_end_stack(thread, stack);
	collect_thread(collection_of(host, &own_memory), (uintptr_t)thread);
	statistics_name_thread(account->statistics, thread->serial, name);
	summary_release(&host->summary);
	thread->serial = 0;
	arrlast(account->threads)->index = host->index;
	arrdelswap(account->threads, host->index);
	arrput(family->spare, host);
	if (is_last)
		end_family(host);
}

uint64_t account_thread_move(struct account_thread *thread, const struct memory_view *view, uint64_t address)
{
	host_of(thread)->view = view;
	host_of(thread)->address = address;
	return thread->serial;
}

bool account_thread_recall(struct account_thread *thread)
{
	struct hosted_thread *host = host_of(thread);
	const struct memory_view *view = TAKE(host->view);
	struct account_thread remote;
	// Until its first crossing, it has the sums of the thread before it.
	if (view_copy(view, host->address, &remote, sizeof remote) && remote.serial != thread->serial)
		return true;
	return collect_thread(collection_of(host, view), host->address) &&
	       adopt_thread(thread, view, host->address, &host->recalled_stack);
}

bool account_family_recall(struct account_thread *thread, const struct memory_view *view, uint64_t address)
{
	struct hosted_thread *host = host_of(thread);
	return collect_rows(collection_of(host, view), address) &&
	       adopt_stacks(thread, view, address, host->recalled_stack);
}

void account_thread_reading(const struct account_thread *thread, uint64_t *channels)
{
	const struct account_settings *settings = &thread->family->settings;
	for (size_t i = 0; i < settings->channel_count; i++)
		channels[i] = thread->counts[i] + (settings->is_clock[i] ? thread->time : 0);
	channels[CHANNEL_TIME] = thread->time;
	channels[CHANNEL_PROBE_TIME] = thread->wall - thread->time;
}

bool account_has_open(const struct account_thread *thread)
{
	return thread->own->top != thread->own->base || thread->frameless->top != thread->frameless->base ||
	       host_of(thread)->family->open_elsewhere;
}

struct summary *account_summary(const struct account_thread *thread)
{
	return &host_of(thread)->summary;
}

bool account_awaits(struct account *account, uint64_t address)
{
	return address_map_get(&account->awaited, address);
}

uint64_t account_open_since(const struct account_thread *thread)
{
	const struct hosted_thread *host = host_of(thread);
	return host->view ? peek_open_since(host->view, host->address, thread->serial)
			  : peek_open_since(&own_memory, (uintptr_t)thread, thread->serial);
}

void account_result(const struct account *account, uint32_t region, struct region_result *result)
{
	statistics_result(account->statistics, region, result);
}

struct disturbance account_disturbance(const struct account *account, uint32_t region)
{
	const struct statistics *statistics = account->statistics;
	if (region >= arrlenu(statistics->regions))
		return (struct disturbance){ 0 };
	const struct region_statistics *found = &statistics->regions[region];
	struct disturbance disturbance = { (double)found->crossings, (double)found->delay, false };
	for (size_t i = 0; found->events && i < account->settings.event_count; i++)
		disturbance.has_gaps |= found->events[i].samples.gaps > 0;
	return disturbance;
}

double account_longest(const struct account *account)
{
	return (double)account->statistics->longest;
}

bool account_tree(const struct account *account, const char *const *names, struct tree_node **tree)
{
	return nesting_result(account->statistics->nesting, names,
			      (struct apportioner){ statistics_apportion, account->statistics }, tree);
}

uint64_t account_calls(const struct account *account, uint32_t *busiest)
{
	SCOPED(array_free) uint64_t *selves = NULL;
	uint64_t calls = 0;
	FOR_EACH(region, account->statistics->regions) {
		calls += region->calls;
		arrput(selves, region->events ? region->events->self.count : 0);
	}
	FOR_EACH(each, account->threads) {
		const struct hosted_thread *host = *each;
		calls +=
			peek_calls(host->view ? host->view : &own_memory,
				   host->view ? host->address : (uintptr_t)&host->thread, host->thread.serial, &selves);
	}
	*busiest = UINT32_MAX;
	for (uint32_t i = 0; i < arrlenu(selves); i++)
		if (selves[i] && (*busiest == UINT32_MAX || selves[i] > selves[*busiest]))
			*busiest = i;
	return calls;
}
