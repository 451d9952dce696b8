// A PMU for machines without one, linked in place of lib/counter/kernel.c's functions into perforate-simulated.
// Each hardware event counts a fixed amount for every real page fault of its thread, so programs have known counts.
// These are the system calls. Other kinds of event go to the real kernel.
#include "base/containers.h"
#include "context.h"
#include "scheduler.h"
#include "user_page.h"
#include "wrap.h"

#include <errno.h>
#include <sched.h>
#include <unistd.h>

static struct {
	int key; // The descriptor.
	struct simulated_event *value;
} * events; // map

static struct simulated_group *add_group(struct context *context, const struct perf_event_attr *attr, size_t kind)
{
	struct simulated_group *group = NEW(struct simulated_group);
	*group = (struct simulated_group){ .context = context,
					   .kind = kind,
					   .is_pinned = attr->pinned,
					   .state = attr->disabled ? GROUP_OFF : GROUP_INACTIVE };
	arrput(context->groups, group);
	return group;
}

WRAP(int, kernel_open_event, const struct perf_event_attr *attr, pid_t tid, int leader)
{
	if (!machine_handles(attr))
		return __real_kernel_open_event(attr, tid, leader);
	struct simulated_event created = { .read_format = attr->read_format }, *first = hmget(events, leader);
	int errnum = machine_look_up(attr, &created.behaviour);
	if (!errnum && leader >= 0 && (!first || attr->pinned || !scheduler_accepts(first->group, &created.behaviour)))
		errnum = EINVAL;
	struct context *context = errnum ? NULL : context_for(tid ? tid : gettid(), &errnum);
	if (!context)
		return -errnum;
	int fd = user_page_create(&created);
	if (fd < 0) {
		context_free_if_empty(context);
		return fd;
	}
	context_catch_up(context);
	scheduler_take_off(context);
	struct simulated_event *event = NEW(struct simulated_event);
	*event = created;
	event->group = first ? first->group : add_group(context, attr, created.behaviour.kind);
	arrput(event->group->events, event);
	hmput(events, fd, event);
	scheduler_put_on(context);
	return fd;
}

WRAP(bool, kernel_enable_group, int leader)
{
	const struct simulated_event *event = hmget(events, leader);
	if (!event)
		return __real_kernel_enable_group(leader);
	context_catch_up(event->group->context);
	scheduler_take_off(event->group->context);
	event->group->state = GROUP_INACTIVE;
	scheduler_put_on(event->group->context);
	return true;
}

WRAP(size_t, kernel_read_group, int leader, uint64_t *words, size_t capacity)
{
	const struct simulated_event *event = hmget(events, leader);
	if (!event)
		return __real_kernel_read_group(leader, words, capacity);
	const struct simulated_group *group = event->group;
	bool reads_all = event->read_format & PERF_FORMAT_GROUP;
	SCOPED(array_free) uint64_t *answer = NULL;
	context_catch_up(group->context);
	arrput(answer, reads_all ? arrlenu(group->events) : rounded(event->count));
	if (event->read_format & PERF_FORMAT_TOTAL_TIME_ENABLED)
		arrput(answer, rounded(group->enabled));
	if (event->read_format & PERF_FORMAT_TOTAL_TIME_RUNNING)
		arrput(answer, rounded(group->running));
	for (size_t i = 0; reads_all && i < arrlenu(group->events); i++)
		arrput(answer, rounded(group->events[i]->count));
	if (group->state == GROUP_ERROR || arrlenu(answer) > capacity)
		return 0;
	memcpy(words, answer, arrlenu(answer) * sizeof *words);
	return arrlenu(answer);
}

static void remove_event(struct simulated_event *event)
{
	struct simulated_group *group = event->group;
	struct context *context = group->context;
	for (size_t i = arrlenu(group->events); i--;)
		if (group->events[i] == event)
			arrdel(group->events, i);
	user_page_destroy(event);
	free(event);
	if (arrlen(group->events))
		return;
	for (size_t i = arrlenu(context->groups); i--;)
		if (context->groups[i] == group)
			arrdel(context->groups, i);
	arrfree(group->events);
	free(group);
}

// Unlike a real one, the event ends here even if its page is still mapped.
WRAP(void, kernel_close_event, int fd)
{
	struct simulated_event *event = hmget(events, fd);
	__real_kernel_close_event(fd);
	if (!event)
		return;
	struct context *context = event->group->context;
	(void)hmdel(events, fd);
	context_catch_up(context);
	scheduler_take_off(context);
	remove_event(event);
	scheduler_put_on(context);
	context_free_if_empty(context);
}

WRAP(int, sched_setaffinity, pid_t tid, size_t size, const cpu_set_t *cpus)
{
	int result = __real_sched_setaffinity(tid, size, cpus);
	if (result == 0)
		context_note_affinity(tid ? tid : gettid());
	return result;
}
