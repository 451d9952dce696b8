#include "counter/counters.h"

#include "arch/stub.h"

#include <errno.h>
#include <string.h>

enum { ENABLED_WORD = 1, RUNNING_WORD, FIRST_VALUE_WORD, MAX_GROUP_WORDS = 256 };

// A hybrid CPU has one of these for each kind of core.
struct open_group {
	const struct counter_group *group;
	int *fds;	 // array; the leader's comes first
	size_t *events;	 // array: those that opened
	uint64_t *words; // The latest that could be read.
	size_t kind;
	bool adds; // To the one before it.
};

struct counters {
	struct open_group *groups; // array
};

static void close_group(struct open_group *open)
{
	FOR_EACH(fd, open->fds)
		kernel_close_event(*fd);
	arrfree(open->fds);
	arrfree(open->events);
	free(open->words);
}

struct opening {
	const struct event_list *list;
	pid_t tid;
	struct watch_locator locator;
	bool *missing;
	int *errnum;
	bool is_for_user_reads, is_pinned;
};

// Members that join a running leader stay at 0 until the next context switch, so the leader is enabled last.
static void open_group(const struct opening *opening, struct open_group *open, const struct core_pmu *core)
{
	FOR_EACH(index, open->group->members) {
		const struct event *event = &opening->list->events[*index];
		struct perf_event_attr attr = event_attr_on(opening->list, event, core);
		attr.disabled = !open->fds;
		attr.pinned = !open->fds && (opening->is_pinned || open->group->is_pinned);
		if (opening->is_for_user_reads)
			arch_ask_to_read(&attr);
		if (attr.type == PERF_TYPE_BREAKPOINT && opening->locator.locate &&
		    !opening->locator.locate(opening->locator.context, event, &attr)) {
			opening->missing[*index] = true;
			continue;
		}
		int fd = kernel_open_event(&attr, opening->tid, open->fds ? open->fds[0] : -1);
		if (fd < 0) {
			opening->missing[*index] = true;
			*opening->errnum = -fd;
			continue;
		}
		arrput(open->fds, fd);
		arrput(open->events, *index);
	}
	if (open->fds && !kernel_enable_group(open->fds[0]))
		FOR_EACH(index, open->events)
			opening->missing[*index] = true;
}

static void add_group(struct counters *counters, const struct opening *opening, const struct counter_group *group,
		      size_t kind)
{
	struct open_group open = { .group = group,
				   .kind = kind,
				   .adds = counters->groups && arrlast(counters->groups).group == group };
	open_group(opening, &open, group->on_core ? &opening->list->cores.each[kind] : NULL);
	open.words = allocate(FIRST_VALUE_WORD + arrlenu(open.events), sizeof *open.words);
	arrput(counters->groups, open);
}

struct counters *counters_open(const struct counter_plan *plan, struct counted_thread thread, bool *missing,
			       int *errnum)
{
	struct counters *counters = NEW(struct counters);
	const struct event_list *list = plan->list;
	struct opening opening = { list, thread.tid, thread.locator, missing, errnum, false, false };
	SCOPED(array_free)
	const struct counter_group **core_groups = counter_plan_pass(plan, thread.pass, thread.number);
	for (size_t i = 0; i < arrlenu(list->events); i++)
		missing[i] = !plan->countable[i] || list->events[i].source == SOURCE_CORE;
	FOR_EACH(group, plan->groups)
		if (!group->on_core)
			add_group(counters, &opening, group, 0);
	FOR_EACH(group, core_groups) {
		FOR_EACH(index, (*group)->members)
			missing[*index] = false;
		for (size_t kind = 0; kind < list->cores.count; kind++)
			if (counter_group_runs_on(plan, *group, kind))
				add_group(counters, &opening, *group, kind);
	}
	return counters;
}

void counters_close(struct counters *counters)
{
	if (!counters)
		return;
	FOR_EACH(open, counters->groups)
		close_group(open);
	arrfree(counters->groups);
	free(counters);
}

static bool read_group(const struct open_group *open)
{
	uint64_t words[MAX_GROUP_WORDS];
	size_t count = FIRST_VALUE_WORD + arrlenu(open->events);
	if (!open->fds || kernel_read_group(open->fds[0], words, COUNT_OF(words)) != count)
		return false;
	memcpy(open->words, words, count * sizeof *words);
	return true;
}

void counters_read(const struct counters *counters, uint64_t *values)
{
	uint64_t enabled = 0;
	// A pinned group that has once found no room stays off, and cannot be read. Another tells how long for.
	for (size_t i = arrlenu(counters->groups); i--;) {
		const struct open_group *open = &counters->groups[i];
		if (read_group(open) && open->group->on_core)
			enabled = open->words[ENABLED_WORD];
		else if (open->fds && open->group->is_pinned)
			open->words[ENABLED_WORD] = GREATER(open->words[ENABLED_WORD] + 1, enabled);
	}
	FOR_EACH(open, counters->groups) {
		const uint64_t *words = open->words;
		for (size_t i = 0; i < arrlenu(open->events); i++)
			values[open->events[i]] =
				(open->adds ? values[open->events[i]] : 0) + words[FIRST_VALUE_WORD + i];
		if (!open->fds || !open->group->on_core)
			continue;
		// Each kind of core is enabled all the time, and runs while the thread is on it.
		uint64_t *times = values + open->group->times;
		times[0] = words[ENABLED_WORD];
		times[1] = (open->adds ? times[1] : 0) + words[RUNNING_WORD];
	}
}

struct counters *counters_none(void)
{
	return NEW(struct counters);
}

int counters_add_core(struct counters *counters, const struct counter_plan *plan, struct core_opening core)
{
	SCOPED(free) bool *missing = allocate(arrlenu(plan->list->events), sizeof(bool));
	int errnum = 0;
	struct opening opening = {
		plan->list, core.tid, { 0 }, missing, &errnum, core.is_for_user_reads, core.is_pinned
	};
	if (!counter_group_runs_on(plan, core.group, core.kind))
		return 0;
	add_group(counters, &opening, core.group, core.kind);
	return errnum ? errnum : missing[*core.group->members] ? EIO : 0;
}

struct open_counter *counters_list(const struct counters *counters)
{
	struct open_counter *list = NULL;
	FOR_EACH(open, counters->groups)
		for (size_t i = 0; i < arrlenu(open->fds); i++)
			arrput(list, ((struct open_counter){ open->events[i], open->kind, open->fds[i] }));
	return list;
}
