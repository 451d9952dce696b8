// A quiet crossing reads the clock once, and does its work while the next instructions of the program wait for nothing.
// What that work usually takes is subtracted. Any other crossing reads the clock again at its end, and is left out
// whole.
#include "patch/runtime/crossing.h"

#include "account/threads.h"
#include "base/clock.h"
#include "patch/runtime/core.h"
#include "patch/runtime/hooks.h"
#include "patch/runtime/memory.h"
#include "patch/runtime/position.h"
#include "patch/runtime/site_state.h"
#include "tracee/hook.h"

#define NOT_INLINED static __attribute__((noinline))

// Of the mean of a crossing's work: how slowly it follows.
enum { WORK_INERTIA = 16 };
enum { DELAY_TO_SHARE = 20 * 1000, MOST_PARKED = 32 };

HOT_PATH uint64_t read_clock(const struct runtime_block *block)
{
	return live_fine_time(&block->clock, arch_ticks());
}

// The heads are read after the clock, so that nothing before it goes unseen.
HOT_PATH uint64_t changes(const struct runtime_block *block)
{
	return (*block->switch_head ^ block->meter.switch_head) | (*block->fault_head ^ block->meter.fault_heads[0]) |
	       (block->news ^ block->news_seen);
}

HOT_PATH void keep_sample(const struct runtime_block *block, struct kept_sample *kept)
{
	kept->fine = read_clock(block);
	kept->switch_head = *block->switch_head;
	kept->news = block->news;
	kept->stops = block->stops;
}

static void read_fault_heads(const struct runtime_block *block, struct live_sample *sample)
{
	for (size_t i = 0; i < MAX_FAULT_RINGS; i++)
		sample->fault_heads[i] =
			block->fault_pages[i] ? *(const volatile uint64_t *)&block->fault_pages[i]->data_head : 0;
}

// Reading the counters makes no page fault.
static void use_sample(struct runtime_block *block, const struct kept_sample *kept, struct live_sample *sample)
{
	*sample = (struct live_sample){ .fine = kept->fine,
					.switch_page = block->switch_page,
					.switch_head = kept->switch_head,
					.stops = &kept->stops };
	block->news_seen = kept->news;
}

// `fine` is a reading of the clock that is used if nothing has happened since the latest sample, or 0.
static void take_sample(struct runtime_block *block, uint64_t fine, struct live_sample *sample)
{
	bool is_steady = fine && *block->switch_head == block->meter.switch_head && block->news == block->news_seen;
	sample->switch_page = block->switch_page;
	sample->stops = &block->stops;
	sample->switch_head = block->meter.switch_head;
	while (!is_steady) {
		block->news_seen = block->news;
		sample->switch_head = *block->switch_head;
		fine = read_clock(block);
		is_steady = sample->switch_head == *block->switch_head && block->news == block->news_seen;
	}
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	sample->fine = fine;
	read_fault_heads(block, sample);
}

static void share_delay(struct runtime_block *block)
{
	struct account_thread *account = &block->account;
	uint64_t lost = excess(account->wall - account->time, block->meter.stop_time); // perforate tells of its stops.
	if (lost < block->delay_shared + DELAY_TO_SHARE)
		return;
	account_share_delay(account, lost - block->delay_shared);
	block->delay_shared = lost;
}

static void skip_to(struct runtime_block *block, const struct live_sample *sample)
{
	struct account_thread *account = &block->account;
	live_meter_skip(&block->meter, &block->space->meter, sample);
	account->wall = account->current->wall =
		GREATER(live_wall_time(&block->clock, sample->fine), account->current->wall);
}

// Leaves out all that has happened since the clock was read.
NOT_INLINED void skip_own_work(struct runtime_block *block)
{
	struct account_thread *account = &block->account;
	struct live_sample sample;
	uint64_t news = block->news_seen;
	share_delay(block);
	account->has_worked = block->was_quiet = false;
	take_sample(block, read_clock(block), &sample);
	if (block->news_seen != news) // The stacks may have changed.
		block->stack_size = block->goroutine = 0;
	skip_to(block, &sample);
}

static void start_account(struct runtime_block *block)
{
	struct live_sample sample;
	if (!block->has_counters)
		ask_perforate(block, REQUEST_COUNTERS, 0, 0);
	core_start(block);
	site_state_start(block);
	block->account.host = block;
	account_thread_init(&block->account, &block->space->family, block->serial);
	take_sample(block, 0, &sample);
	live_meter_skip(&block->meter, &block->space->meter, &sample);
	block->delay_shared = excess(live_wall_time(&block->clock, sample.fine), block->meter.stop_time);
}

// `frame` is 0 if it is not known, and so is the result.
HOT_PATH uint64_t return_address_at(const struct runtime_block *block, const struct runtime_site *site, uint64_t frame)
{
	if (site->is_entry || (frame && site->frame.return_is_in_register))
		return arch_frame_return_address(&block->frame);
	return frame ? arch_code_address(*(const uint64_t *)(frame + (uint64_t)(int64_t)site->frame.return_offset)) : 0;
}

// A fault where the stub has parked its registers is one that the program would have had later, or never.
static void note_deep_write(struct runtime_block *block, const struct runtime_site *site)
{
	uint64_t size = block->space->meter.page_size, parked = arch_frame_sp(&block->frame) - site->spill;
	for (size_t i = 0; i < MAX_FAULT_RINGS; i++) {
		uint64_t head =
			block->fault_pages[i] ? *(const volatile uint64_t *)&block->fault_pages[i]->data_head : 0;
		if (!head || head == block->meter.fault_heads[i])
			continue;
		uint64_t at = size + ((head - sizeof(struct raw_fault)) & (size - 1));
		const volatile struct raw_fault *last = (const void *)((const char *)block->fault_pages[i] + at);
		block->doubtful_faults += last->address - parked < site->spill && last->address - parked < MOST_PARKED;
	}
}

// The return instruction is the last of the call, and of no range that ends at it. A landing pad that has just run
// belongs after the crossing.
static void cross_with_counts(struct runtime_block *block, const struct runtime_site *site, struct crossing *crossing)
{
	if (site->ends_frame && (crossing->action_count > 1 || block->account.current->top->return_address)) {
		crossing->action_count--;
		account_cross(&block->account, crossing);
		crossing->actions += crossing->action_count;
		crossing->action_count = 1;
		crossing->arrival = ARRIVAL_PLAIN;
	}
	if (site->ends_frame)
		core_add_work(block, 1 + site->follows_pad, 1);
	account_cross(&block->account, crossing);
}

static void account_for(struct runtime_block *block, const struct runtime_site *site, uint64_t fine)
{
	struct live_sample sample;
	bool has_counts = block->is_between_readings;
	if (has_counts && block->space->core.access != ACCESS_DIRECT) {
		use_sample(block, &block->counters.arrived, &sample);
		read_fault_heads(block, &sample);
	} else {
		take_sample(block, fine, &sample);
	}
	live_meter_read(&block->meter, &block->space->meter, &sample, block->account.time);
	if (has_counts)
		core_take_interval(block, site);
	struct runtime_stack stack = position_find(block);
	uint64_t sp = arch_frame_sp(&block->frame);
	struct crossing crossing = { .stack = stack.id,
				     .sp = sp + stack.offset,
				     .address = site->address,
				     .arrival = hooks_arrive(block, site->address),
				     .is_catch = site->hooks & HOOK_CATCH,
				     .shared_thread = stack.shared_thread,
				     .is_goroutine = stack.is_goroutine,
				     .has_trapped = block->has_trapped,
				     .actions = site->actions,
				     .action_count = site->action_count,
				     .reading.channels = block->meter.channels };
	uint64_t frame = site->is_site || crossing.arrival != ARRIVAL_PLAIN ? position_frame(block, site->frame) : 0;
	crossing.frame = (frame ? frame : sp + 1) + stack.offset;
	crossing.return_address = site->awaits_return ? return_address_at(block, site, frame) : 0;
	if (!watch_address(block, crossing.return_address, true))
		crossing.return_address = 0;
	if (site->is_repeat)
		crossing.jump_taken = arch_branch_taken(
			(const struct insn *)((const char *)site + site_insn_offset(site->action_count)),
			&block->frame.regs);
	if (has_counts)
		cross_with_counts(block, site, &crossing);
	else
		account_cross(&block->account, &crossing);
	if (site->hooks & HOOK_SWAPCONTEXT)
		account_cross(&block->account, &(struct crossing){ .stack = NO_STACK, .reading = crossing.reading });
}

NOT_INLINED void cross_slowly(struct runtime_block *block, const struct runtime_site *site, uint64_t fine)
{
	arch_complete_frame(&block->frame, site->spill);
	note_deep_write(block, site);
	block->counters.slow_crossings++;
	if (block->account.serial != block->serial && site->is_site) {
		start_account(block);
		fine = 0;
	}
	bool has_account = block->account.serial == block->serial;
	site_state_set(block, site);
	if (has_account)
		account_for(block, site, fine);
	block->has_trapped = false;
	hooks_follow(block, site->hooks);
	if (block->landing || block->cleanup || site->hooks & HOOK_SWAPCONTEXT || block->space->meter.fault_count > 1)
		block->stack_size = block->goroutine = 0;
	if (has_account)
		skip_own_work(block);
}

// This is done now and then, and at random, so as not to fall into step with the program. The choice is made before the
// clock is read, as the CPU does not expect it and would make the work seem longer.
NOT_INLINED void time_work(struct runtime_block *block, const struct runtime_site *site,
			   void (*cross)(struct runtime_block *, const struct runtime_site *))
{
	block->seed = block->seed * 1664525 + 1013904223;
	block->until_work_is_timed = 2 + (uint32_t)((uint64_t)block->seed * block->space->work_period >> 31);
	block->was_quiet = block->account.serial == block->serial;
	cross(block, site);
	uint64_t fine = read_clock(block);
	if (!block->was_quiet)
		return;
	if (changes(block)) {
		skip_own_work(block);
		return;
	}
	int16_t *mean = &block->extra_time[site->work_slot];
	int64_t extra = (int64_t)(fine - block->meter.fine) - block->space->meter.usual_work;
	if (extra < INT16_MAX) // Or else it was interrupted.
		*mean = (int16_t)(*mean + (extra - *mean) / WORK_INERTIA);
	block->meter.fine = fine;
	block->meter.cost = block->space->meter.cost_after_rereading;
	share_delay(block);
}

// Sets *offset to what makes addresses relative to the stack.
HOT_PATH bool is_quiet(const struct runtime_block *block, uint64_t fine, uint64_t sp, uint64_t *offset)
{
	*offset = block->stack_offset;
	if (UNLIKELY(sp - block->stack_start >= block->stack_size)) {
		const struct span *stack = (const struct span *)block->goroutine;
		if (!stack || block->goroutine != arch_frame_goroutine(&block->frame) || !span_holds(*stack, sp))
			return false;
		*offset = GOROUTINE_TOP - stack->end;
	}
	return !(changes(block) | (block->account.current->epoch ^ block->account.epoch)) &&
	       fine - block->meter.fine < (uint64_t)LONG_INTERVAL << FINE_BITS;
}

HOT_PATH void pass_time(struct runtime_block *block, uint64_t fine, const struct runtime_site *site)
{
	uint64_t time = live_meter_pass(&block->meter, fine, 0);
	site_state_set(block, site);
	block->meter.cost = block->usual_cost + block->extra_time[site->work_slot];
	account_pass_time(&block->account, time, live_wall_time(&block->clock, fine));
}

HOT_PATH void finish(struct runtime_block *block)
{
	if (UNLIKELY(block->account.has_worked || *block->fault_head != block->meter.fault_heads[0]))
		skip_own_work(block);
}

// False if the address is new, or has no probe.
HOT_PATH bool find_return(const struct runtime_block *block, const struct runtime_site *site, uint64_t frame,
			  uint64_t *out)
{
	*out = 0;
	if (LIKELY(!site->awaits_return))
		return true;
	const struct address_entry *watch =
		address_table_find(&block->space->watches, *out = return_address_at(block, site, frame));
	return watch && watch->value;
}

NOT_INLINED void apply(struct runtime_block *block, const struct runtime_site *site, uint64_t sp, uint64_t frame,
		       uint64_t return_address)
{
	account_apply(&block->account, &(struct crossing){ .sp = sp,
							   .frame = frame,
							   .address = site->address,
							   .return_address = return_address,
							   .shared_thread = block->shared_thread,
							   .actions = site->actions,
							   .action_count = site->action_count });
}

void runtime_enter(struct runtime_block *block, const struct runtime_site *site)
{
	if (UNLIKELY(!--block->until_work_is_timed)) {
		time_work(block, site, runtime_enter);
		return;
	}
	uint64_t fine = read_clock(block), sp = arch_frame_sp(&block->frame), offset, return_address;
	if (UNLIKELY(!is_quiet(block, fine, sp, &offset) || !find_return(block, site, 0, &return_address))) {
		cross_slowly(block, site, fine);
		return;
	}
	struct crossing crossing = { .frame = sp + offset + (uint64_t)(int64_t)site->frame.offset,
				     .return_address = return_address,
				     .shared_thread = block->shared_thread,
				     .actions = site->actions };
	pass_time(block, fine, site);
	if (UNLIKELY(!account_enter(&block->account, &crossing)))
		apply(block, site, sp + offset, crossing.frame, return_address);
	finish(block);
}

void runtime_return(struct runtime_block *block, const struct runtime_site *site)
{
	if (UNLIKELY(!--block->until_work_is_timed)) {
		time_work(block, site, runtime_return);
		return;
	}
	uint64_t fine = read_clock(block), sp = arch_frame_sp(&block->frame), offset;
	if (UNLIKELY(!is_quiet(block, fine, sp, &offset))) {
		cross_slowly(block, site, fine);
		return;
	}
	uint64_t frame = sp + offset + (uint64_t)(int64_t)site->frame.offset;
	pass_time(block, fine, site);
	if (UNLIKELY(!account_return(&block->account, frame)))
		apply(block, site, sp + offset, frame, 0);
	finish(block);
}

void runtime_other(struct runtime_block *block, const struct runtime_site *site)
{
	if (UNLIKELY(!--block->until_work_is_timed)) {
		time_work(block, site, runtime_other);
		return;
	}
	uint64_t fine = read_clock(block), sp = arch_frame_sp(&block->frame), offset, return_address, frame = 0;
	if (site->is_site && site->frame.known)
		frame = (site->uses_fp ? arch_frame_fp(&block->frame) : sp) + (uint64_t)(int64_t)site->frame.offset;
	if (UNLIKELY(site->is_slow || !is_quiet(block, fine, sp, &offset) ||
		     !find_return(block, site, frame, &return_address))) {
		cross_slowly(block, site, fine);
		return;
	}
	pass_time(block, fine, site);
	if (site->is_site || !account_resume(&block->account, sp + offset, site->address))
		apply(block, site, sp + offset, (frame ? frame : sp + 1) + offset, return_address);
	finish(block);
}

// A landing pad that has just run belongs after the crossing.
static void prepare_last_reading(struct runtime_block *block, const struct runtime_site *site, bool has_times)
{
	core_skip(block, has_times);
	if (site->follows_pad && !site->ends_frame)
		core_add_work(block, 1, 0);
	block->counters.after[0] = site->after[0];
	block->counters.after[1] = site->after[1];
}

// What passes while no call is open is nobody's, and needs no reading. Other goroutines may have calls open.
NOT_INLINED void cross_and_count(struct runtime_block *block, const struct runtime_site *site)
{
	const struct account_thread *account = &block->account;
	bool had_read = block->is_between_readings;
	cross_slowly(block, site, read_clock(block));
	block->is_between_readings =
		account->serial == block->serial && (account->current->top != account->current->base ||
						     account->rival_crossing || account->current->is_goroutine);
	if (block->is_between_readings)
		prepare_last_reading(block, site, had_read);
}

void runtime_counting(struct runtime_block *block, const struct runtime_site *site)
{
	if (block->is_between_readings)
		core_read_first(block);
	cross_and_count(block, site);
	if (block->is_between_readings)
		core_read_last(block);
}

NOT_INLINED void cross_after_reading(struct runtime_block *block, const struct runtime_site *site)
{
	struct runtime_counters *counters = &block->counters;
	struct live_sample sample;
	core_charge(block, excess(counters->resumed.fine, counters->last_began) +
				   excess(read_clock(block), counters->arrived.fine));
	use_sample(block, &counters->resumed, &sample);
	for (size_t i = 0; i < MAX_FAULT_RINGS; i++)
		sample.fault_heads[i] = block->meter.fault_heads[i];
	skip_to(block, &sample);
	block->meter.cost = block->space->cost_after_reading;
	block->stack_size = block->goroutine = 0; // Its news has not been looked into.
	counters->has_read = true;
	cross_slowly(block, site, 0);
}

NOT_INLINED void decide_on_last_reading(struct runtime_block *block, const struct runtime_site *site)
{
	struct runtime_counters *counters = &block->counters;
	struct account_thread *account = &block->account;
	block->is_between_readings = account->serial == block->serial &&
				     (block->is_between_readings || account->has_begun_read) &&
				     sampled_calls_go_on(account);
	counters->has_read = account->has_begun_read = false;
	counters->read_crossings = account->crossings;
	counters->read_time = account->time - block->meter.off_cpu;
	counters->slow_crossings = 1; // What is left of this one.
	if (!block->is_between_readings)
		return;
	prepare_last_reading(block, site, false);
	counters->last_began = read_clock(block);
}

NOT_INLINED void cross_on_demand(struct runtime_block *block, const struct runtime_site *site)
{
	if (UNLIKELY(block->is_between_readings))
		cross_after_reading(block, site);
	else if (site->plain_entry == ENTRY_ENTER)
		runtime_enter(block, site);
	else if (site->plain_entry == ENTRY_RETURN)
		runtime_return(block, site);
	else
		runtime_other(block, site);
	if (UNLIKELY(block->counters.has_read | block->account.has_begun_read))
		decide_on_last_reading(block, site);
}

NOT_INLINED void arrive(struct runtime_block *block)
{
	keep_sample(block, &block->counters.arrived);
	core_read_first(block);
}

NOT_INLINED void resume(struct runtime_block *block)
{
	core_read_last(block);
	keep_sample(block, &block->counters.resumed);
}

void runtime_on_demand(struct runtime_block *block, const struct runtime_site *site)
{
	if (UNLIKELY(block->is_between_readings))
		arrive(block);
	cross_on_demand(block, site);
	if (UNLIKELY(block->is_between_readings))
		resume(block);
}
