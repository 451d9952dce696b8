#include "count/crossing_log.h"

#include "base/clock.h"
#include "count/banks.h"
#include "tracee/breakpoints.h"
#include "tracee/hit.h"
#include "tracee/stacks.h"

enum { MOST_RECORDS = 4000 };
#define SALT UINT64_C(0x9e3779b97f4a7c15)

static uint64_t first_record(const struct bank_set *set)
{
	return set->shared.address + sizeof(struct crossing_log);
}

static void cross(struct thread *thread, const struct fragment *fragment, const struct log_record *record)
{
	const struct site *site = fragment->site;
	struct insn insn = { 0 };
	// With no other action, a return belongs to the regions that were open before it.
	bool counts_in_bank = fragment->shape.is_uncounted && arrlen(site->actions) == 1 &&
			      !account_awaits(thread->space->tracee->options.account, fragment->address);
	if (counts_in_bank)
		banks_count(&translation_of(thread)->banks, record->bank, fragment->shape.first_counter);
	else if (site_ends_frame(site) || fragment->shape.needs_flags)
		fragment_decode(fragment, 1, &insn);
	// No probe can be planted in code that belongs to no file.
	bool is_watched = fragment->shape.needs_return && breakpoint_at(thread->space, record->return_address);
	struct regs regs;
	arch_regs_from_record(&fragment->shape, record, &regs);
	thread_cross(thread, &(struct hit){ .site = site,
					    .recorded = &(struct recorded_state){ &regs, record->return_address },
					    .insn = counts_in_bank ? NULL : &insn,
					    .address = fragment->address,
					    .sp = record->sp,
					    .frame = hit_frame(site, record->sp, record->fp),
					    .return_address = is_watched ? record->return_address : 0,
					    .jump_taken = fragment->shape.needs_flags &&
							  arch_recorded_branch_taken(&insn, record->flags) });
}

// Only a crossing that has been learned is recorded. Made-up frames, each below the last, would open calls without end.
static bool is_plausible(const struct bank_set *set, const struct fragment *fragment, const struct log_record *record)
{
	return fragment && fragment->shape.probe == PROBE_RECORDS && span_holds(set->frames, record->sp);
}

static bool take_records(struct thread *thread, size_t count)
{
	struct translation *translation = translation_of(thread);
	uint64_t now_ticks = arch_ticks(), now = clock_now();
	double tick = (double)(now - translation->resumed_at) / (double)(now_ticks - translation->resumed_ticks);
	uint64_t time = translation->resumed_at;
	for (size_t i = 0; i < count; i++) {
		struct log_record record = banks_log(&translation->banks)->records[i];
		const struct fragment *fragment = cache_fragment(translator_of(thread->space)->cache, record.fragment);
		uint64_t ticks = excess(LESSER(record.ticks, now_ticks), translation->resumed_ticks);
		uint64_t duration = excess(translation->resumed_at + (uint64_t)((double)ticks * tick), time);
		if (!is_plausible(&translation->banks, fragment, &record) ||
		    !banks_take_totals(thread, record.bank, record.totals))
			return false;
		meter_advance(thread->meter, time += duration, duration);
		cross(thread, fragment, &record);
	}
	translation->crossings += count;
	return true;
}

void crossing_log_drain(struct thread *thread)
{
	const struct bank_set *set = &translation_of(thread)->banks;
	// Read once, as another thread of the program may write there.
	uint64_t filled = __atomic_load_n(&banks_log(set)->next, __ATOMIC_RELAXED) - first_record(set);
	size_t count = filled / sizeof(struct log_record);
	if (filled && (filled % sizeof(struct log_record) || count > MOST_RECORDS || !take_records(thread, count)))
		tracee_lose_records(thread->space->tracee);
	banks_log(set)->next = first_record(set);
	banks_take_all_totals(thread);
}

void crossing_log_prepare(struct thread *thread)
{
	struct translation *translation = translation_of(thread);
	struct crossing_log *log = banks_log(&translation->banks);
	struct open_regions open = thread_open_regions(thread);
	translation->may_record =
		count_engine_of(thread)->records_crossings && !translation->has_no_clock && !thread_needs_stops(thread);
	translation->resumed_ticks = arch_ticks();
	translation->resumed_at = clock_now();
	log->state = open.state;
	log->salt = SALT;
	log->limit = translation->may_record
			     ? first_record(&translation->banks) + MOST_RECORDS * sizeof(struct log_record)
			     : 0;
}

void crossing_log_learn(struct thread *thread)
{
	struct translation *translation = translation_of(thread);
	struct crossing_log *log = banks_log(&translation->banks);
	struct open_regions open = thread_open_regions(thread);
	struct position position = stack_position(thread, task_regs(thread->task));
	// The call that --skip keeps comes by the same way as those that it drops.
	if (!translation->may_record || thread_needs_stops(thread) || position.stack || open.has_skipped ||
	    (open.is_empty && !translation->lingers))
		return;
	struct transition learned = { .key = log->key, .state = open.state, .bank = banks_choose(thread) };
	size_t index = transition_index(learned.key);
	if (log->transitions[index].key && log->transitions[index].key != learned.key)
		log->transitions[index ^ 1] = log->transitions[index];
	log->transitions[index] = learned;
	translation->banks.has_transitions = true;
	struct span *frames = &translation->banks.frames;
	uint64_t sp = arch_sp(task_regs(thread->task));
	*frames = (struct span){ frames->end ? LESSER(frames->start, sp) : sp, GREATER(frames->end, sp + 1) };
}
