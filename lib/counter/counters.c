#include "counter/counters.h"

#include <string.h>

enum { ENABLED_WORD = 1, RUNNING_WORD, FIRST_VALUE_WORD, MAX_GROUP_WORDS = 256 };

// A hybrid CPU has one of these for each kind of core.
struct open_group {
	const struct counter_group *group;
	int *fds;	// array; the leader's comes first
	size_t *events; // array: those that opened
	bool adds;	// To the one before it.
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
}

struct opening {
	const struct event_list *list;
	pid_t tid;
	struct watch_locator locator;
	bool *missing;
	int *errnum;
};

// Members that join a running leader stay at 0 until the next context switch, so the leader is enabled last.
static void open_group(const struct opening *opening, struct open_group *open, const struct core_pmu *core)
{
	FOR_EACH(index, open->group->members) {
		const struct event *event = &opening->list->events[*index];
		struct perf_event_attr attr = event_attr_on(opening->list, event, core);
		attr.disabled = !open->fds;
		if (attr.type == PERF_TYPE_BREAKPOINT &&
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

struct counters *counters_open(const struct counter_plan *plan, size_t pass, pid_t tid, struct watch_locator locator,
			       bool *missing, int *errnum)
{
	struct counters *counters = NEW(struct counters);
	const struct event_list *list = plan->list;
	struct opening opening = { list, tid, locator, missing, errnum };
	size_t core_groups = 0;
	for (size_t i = 0; i < arrlenu(list->events); i++)
		missing[i] = !plan->countable[i];
	FOR_EACH(group, plan->groups) {
		if (group->on_core && pass && ++core_groups != pass) {
			FOR_EACH(index, group->members)
				missing[*index] = true;
			continue;
		}
		bool on_every_core = group->on_core && !event_only_core(list, &list->events[*group->members]);
		for (size_t i = 0; i == 0 || (on_every_core && i < list->cores.count); i++) {
			struct open_group open = { .group = group, .adds = i > 0 };
			open_group(&opening, &open, on_every_core ? &list->cores.each[i] : NULL);
			arrput(counters->groups, open);
		}
	}
	return counters;
}

void counters_close(struct counters *counters)
{
	FOR_EACH(open, counters->groups)
		close_group(open);
	arrfree(counters->groups);
	free(counters);
}

void counters_read(const struct counters *counters, uint64_t *values)
{
	uint64_t words[MAX_GROUP_WORDS];
	FOR_EACH(open, counters->groups) {
		size_t count = arrlenu(open->events);
		if (!count || kernel_read_group(open->fds[0], words, COUNT_OF(words)) != FIRST_VALUE_WORD + count)
			continue;
		for (size_t i = 0; i < count; i++)
			values[open->events[i]] =
				(open->adds ? values[open->events[i]] : 0) + words[FIRST_VALUE_WORD + i];
		if (!open->group->on_core)
			continue;
		// Each kind of core is enabled all the time, and runs while the thread is on it.
		uint64_t *times = values + open->group->times;
		times[0] = words[ENABLED_WORD];
		times[1] = (open->adds ? times[1] : 0) + words[RUNNING_WORD];
	}
}

struct counters *counters_from(const struct counter_group *group, int *fds)
{
	struct counters *counters = NEW(struct counters);
	if (group)
		arrput(counters->groups,
		       ((struct open_group){ .group = group, .fds = fds, .events = COPY_OF(group->members) }));
	return counters;
}
