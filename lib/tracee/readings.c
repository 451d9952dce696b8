#include "tracee/readings.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "binary/symbols.h"
#include "tracee/site_states.h"

#include <errno.h>

uint64_t watched_symbol(struct binary *bin, const char *symbol, uint64_t *size)
{
	uint64_t address = binary_variable(bin, symbol, size);
	const struct symbol *function = address ? NULL : binary_symbol_named(bin, symbol);
	return function ? function->span.start : address;
}

static bool locate_watch(void *context, const struct event *event, struct perf_event_attr *attr)
{
	const struct address_space *space = context;
	FOR_EACH(loaded, space->modules) {
		uint64_t size = 1,
			 address = event->symbol ? watched_symbol(loaded->module.binary, event->symbol, &size) : 0;
		if (!event->symbol && loaded->module.is_executable &&
		    span_holds(loaded->module.binary->image, event->attr.bp_addr))
			address = event->attr.bp_addr;
		if (!address)
			continue;
		attr->bp_addr = address + loaded->module.bias;
		// The longest that a debug register can watch there.
		while (!event->attr.bp_len && attr->bp_len < 8 && attr->bp_len * 2 <= size &&
		       address % (attr->bp_len * 2) == 0)
			attr->bp_len *= 2;
		return true;
	}
	return !event->symbol;
}

void readings_start(struct thread *thread)
{
	struct tracee *tracee = thread->space->tracee;
	int errnum = meter_start(thread->meter,
				 (struct counted_thread){ thread->task->tid,
							  tracee->options.pass,
							  thread->account->serial - 1,
							  { locate_watch, thread->space } },
				 !tracee->whole_run);
	if (errnum && errnum != ESRCH)
		tracee_problem(tracee, "some threads could not count every event (%s)%s", strerror(errnum),
			       errnum == EMFILE ? "; raise the limit with ulimit -n"
			       : errnum == EPERM || errnum == ENOMEM
				       ? "; raise the limit on locked memory with ulimit -l"
				       : "");
}

static void cross_whole(struct account_thread *account, uint32_t region, enum action_kind kind, struct reading reading)
{
	struct action action = { .kind = kind, .region = region };
	account_cross(account,
		      &(struct crossing){ .frame = 1, .actions = &action, .action_count = 1, .reading = reading });
}

void readings_begin_thread(struct thread *thread)
{
	struct tracee *tracee = thread->space->tracee;
	if (tracee->whole_run || tracee->options.process_scope)
		readings_start(thread);
	if (!tracee->whole_run)
		return;
	struct reading reading = meter_reading(thread->meter);
	cross_whole(thread->account, REGION_EACH_THREAD, ACTION_ENTER, reading);
	if (tracee->run)
		return;
	tracee->first_tid = thread->task->tid;
	tracee->run = account_thread_begin(tracee->options.account, NULL, thread->task->pid, thread->task->tid);
	tracee->run_totals.channels[CHANNEL_TIME] = reading.channels[CHANNEL_TIME];
	cross_whole(tracee->run, REGION_WHOLE_RUN, ACTION_ENTER, (struct reading){ tracee->run_totals.channels, NULL });
}

// Other threads are read as they run, probes' cost and all, so a later sum can be lower.
static struct reading sum_process(struct thread *thread)
{
	const struct tracee *tracee = thread->space->tracee;
	struct totals sum = totals_create(tracee), *kept = &thread->summed;
	if (!kept->channels)
		*kept = totals_create(tracee);
	FOR_EACH(other, thread->space->threads)
		if ((*other)->process == thread->process)
			meter_add_events((*other)->meter, sum.channels, sum.missing);
	memcpy(kept->channels, meter_reading(thread->meter).channels, FIRST_EVENT_CHANNEL * sizeof(uint64_t));
	for (size_t i = FIRST_EVENT_CHANNEL; i < tracee->channel_count; i++) {
		kept->channels[i] = GREATER(kept->channels[i], sum.channels[i] + thread->process->ended.channels[i]);
		kept->missing[i] = sum.missing[i] || thread->process->ended.missing[i];
	}
	totals_release(&sum);
	return (struct reading){ kept->channels, kept->missing };
}

struct reading readings_take(struct thread *thread)
{
	const struct tracee *tracee = thread->space->tracee;
	return tracee->options.process_scope && !tracee->whole_run ? sum_process(thread) : meter_reading(thread->meter);
}

void readings_end_thread(struct thread *thread)
{
	struct tracee *tracee = thread->space->tracee;
	struct reading last = account_has_open(thread->account) ? readings_take(thread) : meter_reading(thread->meter);
	SCOPED(free)
	char *name = tracee->options.names_threads ? file_read_setting("/proc/%d/comm", thread->task->tid) : NULL;
	site_state_set_last(thread);
	account_thread_end(thread->account, last, name);
	meter_add_events(thread->meter, thread->process->ended.channels, thread->process->ended.missing);
	meter_add_events(thread->meter, tracee->run_totals.channels, tracee->run_totals.missing);
	uint64_t *run = tracee->run_totals.channels;
	tracee->last_end = GREATER(tracee->last_end, last.channels[CHANNEL_TIME] + last.channels[CHANNEL_PROBE_TIME]);
	if (thread->task->tid == tracee->first_tid)
		run[CHANNEL_PROBE_TIME] += last.channels[CHANNEL_PROBE_TIME];
}

void readings_end_run(struct tracee *tracee, bool program_ended)
{
	if (!tracee->run)
		return;
	uint64_t *run = tracee->run_totals.channels;
	struct reading last = { run, tracee->run_totals.missing };
	run[CHANNEL_TIME] = GREATER(run[CHANNEL_TIME], excess(tracee->last_end, run[CHANNEL_PROBE_TIME]));
	if (program_ended)
		cross_whole(tracee->run, REGION_WHOLE_RUN, ACTION_RETURN, last);
	account_thread_end(TAKE(tracee->run), last, NULL);
}
