// Crossings in translated code. The first of a kind stops the thread, and perforate notes which regions it leaves open.
// The same crossing, in the same state and frame, must lead to the same again, and is only recorded.
// The program could write anything into the journal, so nothing in it is trusted.
#include "probe/internal.h"

#include "base/clock.h"

enum { MOST_RECORDS = 5000 };
#define SALT UINT64_C(0x9e3779b97f4a7c15)

static uint64_t first_record(const struct ledger *ledger)
{
	return ledger->shared.address + sizeof(struct journal);
}

static void cross(struct thread *thread, const struct trace *trace, const struct journal_record *record)
{
	const struct site *site = trace->site;
	struct crossing crossing = { .sp = record->sp, .frame = record->sp + 1, .address = trace->address };
	struct insn insn = { 0 };
	// With no other action, a return belongs to the regions that were open before it.
	bool counts_in_sheet = trace->shape.is_uncounted && arrlen(site->actions) == 1;
	if (counts_in_sheet)
		ledger_count(&thread->translation.ledger, record->sheet, trace->shape.first_counter);
	else if (site_ends_frame(site) || trace->shape.needs_flags)
		trace_decode(trace, 1, &insn);
	if (site && site->frame.known)
		crossing.frame =
			(trace->shape.uses_fp ? record->fp : record->sp) + (uint64_t)(int64_t)site->frame.offset;
	crossing.return_address = trace->shape.needs_return ? record->return_address : 0;
	crossing.jump_taken = trace->shape.needs_flags && arch_recorded_branch_taken(&insn, record->flags);
	counting_cross_site(thread, &crossing, site, counts_in_sheet ? NULL : &insn);
}

// Only a crossing that has been learned is recorded. Made-up frames, each below the last, would open calls without end.
static bool is_plausible(const struct ledger *ledger, const struct trace *trace, const struct journal_record *record)
{
	return trace && trace->shape.probe == PROBE_RECORDS && span_holds(ledger->frames, record->sp);
}

static bool take_records(struct thread *thread, size_t count)
{
	struct translation *translation = &thread->translation;
	struct clock_pair then = translation->resumed, now = { arch_ticks(), clock_now() };
	double tick = (double)(now.time - then.time) / (double)(now.ticks - then.ticks);
	uint64_t time = then.time;
	for (size_t i = 0; i < count; i++) {
		struct journal_record record = ledger_journal(&translation->ledger)->records[i];
		const struct trace *trace = cache_trace(thread->image->translator.cache, record.trace);
		uint64_t ticks = excess(LESSER(record.ticks, now.ticks), then.ticks);
		uint64_t duration = excess(then.time + (uint64_t)((double)ticks * tick), time);
		if (!is_plausible(&translation->ledger, trace, &record) ||
		    !ledger_take_totals(thread, record.sheet, record.totals))
			return false;
		meter_advance(thread->meter, time += duration, duration);
		cross(thread, trace, &record);
	}
	translation->crossings += count;
	return true;
}

void journal_drain(struct thread *thread)
{
	const struct ledger *ledger = &thread->translation.ledger;
	// Read once, as another thread of the program may write there.
	uint64_t filled = __atomic_load_n(&ledger_journal(ledger)->next, __ATOMIC_RELAXED) - first_record(ledger);
	size_t count = filled / sizeof(struct journal_record);
	if (filled && (filled % sizeof(struct journal_record) || count > MOST_RECORDS || !take_records(thread, count)))
		prober_lose_records(thread->image->prober);
	ledger_journal(ledger)->next = first_record(ledger);
	ledger_take_all_totals(thread);
}

void journal_prepare(struct thread *thread)
{
	struct translation *translation = &thread->translation;
	struct journal *journal = ledger_journal(&translation->ledger);
	struct open_regions open = thread_open_regions(thread);
	translation->may_record = thread->image->prober->records_translated && !thread_needs_stops(thread);
	translation->resumed = (struct clock_pair){ arch_ticks(), clock_now() };
	journal->state = open.state;
	journal->salt = SALT;
	journal->limit = translation->may_record
				 ? first_record(&translation->ledger) + MOST_RECORDS * sizeof(struct journal_record)
				 : 0;
}

void journal_learn(struct thread *thread)
{
	struct translation *translation = &thread->translation;
	struct journal *journal = ledger_journal(&translation->ledger);
	struct open_regions open = thread_open_regions(thread);
	struct position position = stack_position(thread, task_regs(thread->task));
	// The call that --skip keeps comes by the same way as those that it drops.
	if (!translation->may_record || thread_needs_stops(thread) || position.stack || open.has_skipped ||
	    (open.is_empty && !translation->lingers))
		return;
	struct transition learned = { .key = journal->key, .state = open.state, .sheet = ledger_choose_sheet(thread) };
	size_t index = transition_index(learned.key);
	if (journal->transitions[index].key && journal->transitions[index].key != learned.key)
		journal->transitions[index ^ 1] = journal->transitions[index];
	journal->transitions[index] = learned;
	translation->ledger.has_transitions = true;
	struct span *frames = &translation->ledger.frames;
	uint64_t sp = arch_sp(task_regs(thread->task));
	*frames = (struct span){ frames->end ? LESSER(frames->start, sp) : sp, GREATER(frames->end, sp + 1) };
}
