#include "context.h"

#include "base/containers.h"
#include "counter/kernel.h"
#include "scheduler.h"
#include "user_page.h"

#include <math.h>
#include <sched.h>

// Where turns are endlessly short, time goes in steps that many numbers divide, so that shares come out exact.
enum { TICKS_PER_FAULT = 5040 };
// A thread that may use both kinds of core is on the second for one stay of this many.
enum { STAYS = 4 };
// A thread goes on reading pages for a while after an rdpmc, so the past is left as it was for so many nanoseconds.
enum { SETTLED_TIME = 50 * 1000 };
// Of a reading of the counters. With the time that its emulation takes, a turn could end during every attempt.
enum { READ_TIME = 1000 };

static struct known_thread {
	pid_t key;
	struct context *context;
	bool is_stopped;
} * threads; // map

static struct known_thread *thread_of(pid_t tid)
{
	if (hmgeti(threads, tid) < 0)
		hmputs(threads, (struct known_thread){ .key = tid });
	return hmgetp(threads, tid);
}

struct context *context_find(pid_t tid)
{
	return thread_of(tid)->context;
}

static unsigned kinds_allowed_for(pid_t tid)
{
	cpu_set_t cpus;
	if (machine()->kind_count == 1 || sched_getaffinity(tid, sizeof cpus, &cpus) != 0 || !CPU_ISSET(1, &cpus))
		return 1;
	return CPU_COUNT(&cpus) == 1 ? 2 : 3;
}

// A stay lasts for one turn of each group.
static size_t kind_due(const struct context *context)
{
	uint64_t stay = context->turns / GREATER(scheduler_flexible_groups(context), 1);
	return context->allowed_kinds == 3 ? stay % STAYS == STAYS - 1 : context->allowed_kinds == 2;
}

struct context *context_for(pid_t tid, int *errnum)
{
	struct perf_event_attr faults = { .type = PERF_TYPE_SOFTWARE,
					  .config = PERF_COUNT_SW_PAGE_FAULTS,
					  .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED,
					  .exclude_kernel = true };
	if (context_find(tid))
		return context_find(tid);
	int fd = kernel_open_event(&faults, tid, -1);
	if (fd < 0) {
		*errnum = -fd;
		return NULL;
	}
	struct context *context = NEW(struct context);
	*context = (struct context){ .tid = tid,
				     .faults_fd = fd,
				     .is_stopped = thread_of(tid)->is_stopped,
				     .allowed_kinds = kinds_allowed_for(tid) };
	context->kind = kind_due(context);
	return thread_of(tid)->context = context;
}

void context_free_if_empty(struct context *context)
{
	if (arrlen(context->groups))
		return;
	thread_of(context->tid)->context = NULL;
	kernel_close_event(context->faults_fd);
	arrfree(context->groups);
	free(context);
}

static void run_for(struct context *context, double time, double faults)
{
	context->time_in_turn += time;
	FOR_EACH(each, context->groups) {
		struct simulated_group *group = *each;
		group->enabled += group->state >= GROUP_INACTIVE ? time : 0;
		if (group->state != GROUP_ACTIVE)
			continue;
		group->running += time;
		FOR_EACH(event, group->events)
			(*event)->count += faults * (double)(*event)->behaviour.per_fault;
	}
}

static void end_turn(struct context *context)
{
	context->turns++;
	context->time_in_turn = 0;
	scheduler_rotate(context);
	if (kind_due(context) == context->kind)
		return;
	scheduler_take_off(context);
	context->kind = kind_due(context);
	scheduler_put_on(context);
}

static void run_evenly(struct context *context, double time, double faults)
{
	size_t turns = STAYS * GREATER(scheduler_flexible_groups(context), 1);
	for (size_t i = 0; i < turns; i++) {
		run_for(context, time / (double)turns, faults / (double)turns);
		end_turn(context);
	}
}

// The faults are taken to have come at an even pace.
static void run_in_turns(struct context *context, double time, double faults)
{
	double turn = (double)machine()->turn, left = time;
	for (bool is_last = false; !is_last;) {
		double slice = GREATER(turn - context->time_in_turn, SETTLED_TIME);
		is_last = slice >= left;
		slice = LESSER(slice, left);
		run_for(context, slice, time > 0 ? faults * slice / time : faults);
		left -= slice;
		if (context->time_in_turn >= turn)
			end_turn(context);
	}
}

static void catch_up(struct context *context, double longest_without_faults)
{
	uint64_t words[2];
	if (kernel_read_group(context->faults_fd, words, COUNT_OF(words)) != COUNT_OF(words))
		return;
	double faults = (double)(words[0] - context->faults), time = (double)(words[1] - context->clock);
	context->faults = words[0];
	context->clock = words[1];
	if (machine()->turn)
		run_in_turns(context, faults > 0 ? time : LESSER(time, longest_without_faults), faults);
	else if (time > 0)
		run_evenly(context, (faults + 1) * TICKS_PER_FAULT, faults);
}

void context_catch_up(struct context *context)
{
	catch_up(context, INFINITY);
}

void context_note_stop(pid_t tid, bool is_stopped)
{
	struct context *context = context_find(tid);
	thread_of(tid)->is_stopped = is_stopped;
	if (!context || context->is_stopped == is_stopped)
		return;
	context_catch_up(context);
	scheduler_take_off(context);
	context->is_stopped = is_stopped;
	scheduler_put_on(context);
}

void context_note_affinity(pid_t tid)
{
	struct context *context = context_find(tid);
	if (!context)
		return;
	context_catch_up(context);
	scheduler_take_off(context);
	context->allowed_kinds = kinds_allowed_for(tid);
	context->kind = kind_due(context);
	scheduler_put_on(context);
}

// Returns how many there are.
static size_t list_active(const struct context *context, struct simulated_event *active[MOST_COUNTERS])
{
	size_t count = 0;
	FOR_EACH(group, context->groups)
		for (size_t i = 0; (*group)->state == GROUP_ACTIVE && i < arrlenu((*group)->events); i++)
			active[count++] = (*group)->events[i];
	return count;
}

// The stubs retire the same whichever groups are on their counters, but only those are seen here. So the cost of
// reading them all is fixed, each rdpmc adds a part of it, and only the first can end a turn.
uint64_t context_read_counter(struct context *context, uint32_t selector)
{
	struct simulated_event *active[MOST_COUNTERS];
	size_t parts = list_active(context, active), position = 0;
	while (position < parts && user_page_selector(active[position]) != selector)
		position++;
	catch_up(context, position ? 0 : READ_TIME);
	FOR_EACH(group, context->groups)
		user_page_tell_time(*group);
	uint64_t value = 0;
	for (size_t i = position < parts ? list_active(context, active) : 0; i--;) {
		uint64_t cost = active[i]->behaviour.per_reading;
		uint64_t part = cost * (position + 1) / parts - cost * position / parts;
		if (user_page_selector(active[i]) == selector)
			value = user_page_counter_value(active[i]);
		active[i]->count += (double)part;
	}
	return value;
}
