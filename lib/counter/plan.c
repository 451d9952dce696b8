#include "counter/plan.h"

#include "base/text.h"
#include "counter/liveness.h"
#include "counter/refusal.h"

#include <errno.h>
#include <time.h>

enum { ENABLED_WORD = 1, RUNNING_WORD, GROUP_HEADER_WORDS, MAX_GROUP_WORDS = 256 };

struct perf_event_attr switch_records_attr(void)
{
	return (struct perf_event_attr){ .type = PERF_TYPE_SOFTWARE,
					 .config = PERF_COUNT_SW_DUMMY,
					 .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU,
					 .exclude_kernel = true,
					 .exclude_hv = true,
					 .sample_id_all = true,
					 .context_switch = true,
					 .use_clockid = true,
					 .clockid = CLOCK_MONOTONIC };
}

int counter_hold_pmu(void)
{
	int fd = kernel_open_event(&(struct perf_event_attr){ .type = PERF_TYPE_HARDWARE,
							      .config = PERF_COUNT_HW_INSTRUCTIONS,
							      .disabled = true,
							      .exclude_kernel = true,
							      .exclude_hv = true },
				   0, -1);
	return fd < 0 ? -1 : fd;
}

// The check at open assumes that all counters are free, so a group can open and never run. A pinned one waits for no
// turn: it runs at once, or else cannot be read.
static bool ever_runs(int leader)
{
	uint64_t words[MAX_GROUP_WORDS];
	return kernel_enable_group(leader) && kernel_read_group(leader, words, COUNT_OF(words)) > GROUP_HEADER_WORDS &&
	       (words[RUNNING_WORD] || !words[ENABLED_WORD]);
}

static bool runs_on(int leader, const struct event_list *list, const struct core_pmu *core)
{
	cpu_set_t before;
	if (list->cores.count < 2)
		return ever_runs(leader);
	if (sched_getaffinity(0, sizeof before, &before) != 0 ||
	    sched_setaffinity(0, sizeof core->cpus, &core->cpus) != 0)
		return true; // The program cannot run there either.
	bool runs = ever_runs(leader);
	sched_setaffinity(0, sizeof before, &before);
	return runs;
}

// 0, or an errno; EBUSY if it never runs. With `held`, the descriptors go there and stay open.
static int try_group_on(const struct event_list *list, const struct event *const *members, size_t count,
			const struct core_pmu *core, int **held)
{
	SCOPED(array_free) int *fds = NULL;
	int errnum = count + GROUP_HEADER_WORDS > MAX_GROUP_WORDS ? EINVAL : 0;
	for (size_t i = 0; i < count && !errnum; i++) {
		struct perf_event_attr attr = event_attr_on(list, members[i], core);
		attr.disabled = i == 0;
		attr.pinned = i == 0 && core;
		int fd = kernel_open_event(&attr, 0, fds ? fds[0] : -1);
		if (fd < 0)
			errnum = -fd;
		else
			arrput(fds, fd);
	}
	if (!errnum && core && fds && !runs_on(fds[0], list, core))
		errnum = EBUSY;
	FOR_EACH(fd, fds) {
		if (held && !errnum)
			arrput(*held, *fd);
		else
			kernel_close_event(*fd);
	}
	return errnum;
}

// Those of the first member.
static int try_on_its_cores(const struct event_list *list, const struct event *const *members, size_t count, int **held)
{
	const struct core_pmu *only = event_only_core(list, members[0]);
	if (only || members[0]->source != SOURCE_CORE || !list->cores.count)
		return try_group_on(list, members, count, only, held);
	int errnum = 0;
	for (size_t i = 0; i < list->cores.count && !errnum; i++)
		errnum = try_group_on(list, members, count, &list->cores.each[i], held);
	return errnum;
}

static int try_group(const struct event_list *list, const struct event *const *members, size_t count, int **held)
{
	for (size_t i = 1; i < count; i++)
		if (event_only_core(list, members[i]) != event_only_core(list, members[0]))
			return EINVAL;
	return try_on_its_cores(list, members, count, held);
}

static void append_events(const struct event ***members, const struct event_list *list, const size_t *indices)
{
	FOR_EACH(index, indices)
		arrput(*members, &list->events[*index]);
}

// Whether `group` still runs with `more` added. Both are arrays of indices.
static int try_together(const struct event_list *list, const size_t *group, const size_t *more, int **held)
{
	SCOPED(array_free) const struct event **members = NULL;
	append_events(&members, list, group);
	append_events(&members, list, more);
	return members ? try_group(list, members, arrlenu(members), held) : EINVAL;
}

struct error *event_try(const struct event_list *list, const struct event *event)
{
	struct event switches = { .attr = switch_records_attr() };
	const struct event *tried = event->source == SOURCE_SWITCHES ? &switches : event;
	int errnum = try_group(list, &tried, 1, NULL);
	return errnum ? refusal_of_event(list, event, errnum) : NULL;
}

static void add_group(struct counter_plan *plan, const size_t *members)
{
	struct counter_group group = { 0 };
	FOR_EACH(member, members) {
		group.on_core = plan->list->events[*member].source == SOURCE_CORE;
		arrput(group.members, *member);
	}
	arrput(plan->groups, group);
}

static struct error *leave_out(struct counter_plan *plan, size_t index, struct error *why)
{
	plan->countable[index] = false;
	if (plan->list->events[index].required)
		return why;
	if (!plan->refusal && (plan->list->cores.count || plan->list->events[index].source != SOURCE_CORE))
		strings_add_once(&plan->notes, why->message);
	error_free(why);
	return NULL;
}

// Takes out of the array *members those that cannot be counted even alone.
static struct error *sift(struct counter_plan *plan, size_t **members)
{
	for (size_t i = 0; i < arrlenu(*members);) {
		struct error *why = event_try(plan->list, &plan->list->events[(*members)[i]]);
		if (!why) {
			i++;
			continue;
		}
		TRY(leave_out(plan, (*members)[i], why));
		arrdel(*members, i);
	}
	return NULL;
}

static size_t *events_from(const struct event_list *list, enum event_source source)
{
	size_t *found = NULL;
	for (size_t i = 0; i < arrlenu(list->events); i++)
		if (list->events[i].source == source)
			arrput(found, i);
	return found;
}

// The descriptors are held: the kernel patches its own code for the first and last user of a software event.
static struct error *plan_software(struct counter_plan *plan)
{
	SCOPED(array_free) size_t *members = events_from(plan->list, SOURCE_SOFTWARE);
	if (members && try_together(plan->list, members, NULL, &plan->held)) {
		TRY(sift(plan, &members));
		int errnum = arrlen(members) ? try_together(plan->list, members, NULL, &plan->held) : 0;
		if (errnum)
			return refusal_of_event(plan->list, &plan->list->events[arrlast(members)], errnum);
	}
	if (arrlen(members))
		add_group(plan, members);
	return NULL;
}

static struct error *plan_singles(struct counter_plan *plan)
{
	SCOPED(array_free) size_t *switches = events_from(plan->list, SOURCE_SWITCHES);
	SCOPED(array_free) size_t *others = events_from(plan->list, SOURCE_OTHER);
	if (!plan->can_see_switches)
		TRY(sift(plan, &switches));
	TRY(sift(plan, &others));
	FOR_EACH(index, others) {
		SCOPED(array_free) size_t *alone = NULL;
		arrput(alone, *index);
		add_group(plan, alone);
	}
	return NULL;
}

// Events whose ratio the report shows.
static bool make_a_ratio(const struct event *a, const struct event *b)
{
	if (a->attr.type != b->attr.type || a->attr.exclude_kernel != b->attr.exclude_kernel)
		return false;
	if (a->attr.type == PERF_TYPE_HW_CACHE)
		return (uint16_t)a->attr.config == (uint16_t)b->attr.config;
	return a->attr.type == PERF_TYPE_HARDWARE && a->attr.config / 2 == b->attr.config / 2 &&
	       a->attr.config <= PERF_COUNT_HW_BRANCH_MISSES;
}

static bool belong_together(const struct event *a, const struct event *b)
{
	if (a->group || b->group)
		return a->group == b->group;
	return a->bundle || b->bundle ? a->bundle == b->bundle : make_a_ratio(a, b);
}

// Whether they run together, and beside the pinned group if there is one.
static int try_in_plan(const struct counter_plan *plan, const size_t *group, const size_t *more)
{
	const struct counter_group *pinned = counter_plan_pinned(plan);
	int errnum = try_together(plan->list, group, more, NULL);
	if (errnum || !pinned)
		return errnum;
	SCOPED(array_free) const struct event **members = NULL;
	append_events(&members, plan->list, group);
	append_events(&members, plan->list, more);
	append_events(&members, plan->list, pinned->members);
	return members ? try_on_its_cores(plan->list, members, arrlenu(members), NULL) : EINVAL;
}

// Into the first group that has room, or else a new one. Returns the errno if they do not even run alone.
static int place(struct counter_plan *plan, const size_t *bundle)
{
	FOR_EACH(group, plan->groups) {
		if (group->on_core && !group->is_pinned && !try_in_plan(plan, group->members, bundle)) {
			FOR_EACH(member, bundle)
				arrput(group->members, *member);
			return 0;
		}
	}
	int errnum = try_in_plan(plan, bundle, NULL);
	if (!errnum)
		add_group(plan, bundle);
	return errnum;
}

static struct error *group_too_big(const struct event_list *list, const size_t *bundle, int errnum)
{
	SCOPED(free) char *names = NULL;
	FOR_EACH(member, bundle)
		text_append(&names, "%s%s", names ? "," : "", list->events[*member].key);
	struct error *err =
		error_new("the group {%s} %s", names,
			  errnum == EBUSY ? "opens but never runs: something else holds a counter that it needs"
					  : "does not fit on the CPU's counters");
	return error_hint(err, "split it, or give the events with -e to have them packed%s",
			  errnum == EBUSY && watchdog_is_on() ? "; or run: sudo sysctl kernel.nmi_watchdog=0" : "");
}

static struct error *place_bundle(struct counter_plan *plan, const size_t *bundle)
{
	int errnum = place(plan, bundle);
	if (errnum && bundle && plan->list->events[*bundle].group)
		return group_too_big(plan->list, bundle, errnum);
	for (size_t i = 0; errnum && i < arrlenu(bundle); i++) {
		SCOPED(array_free) size_t *alone = NULL;
		arrput(alone, bundle[i]);
		int refused = place(plan, alone);
		if (refused)
			TRY(leave_out(plan, bundle[i],
				      refusal_of_event(plan->list, &plan->list->events[bundle[i]], refused)));
	}
	return NULL;
}

// Takes the first of the array *waiting out of it, with all that belong together with that.
static size_t *take_bundle(const struct event_list *list, size_t **waiting)
{
	const struct event *first = &list->events[**waiting];
	size_t *bundle = NULL;
	for (size_t i = 0; i < arrlenu(*waiting);) {
		if (&list->events[(*waiting)[i]] == first || belong_together(first, &list->events[(*waiting)[i]])) {
			arrput(bundle, (*waiting)[i]);
			arrdel(*waiting, i);
		} else {
			i++;
		}
	}
	return bundle;
}

// The default cycles and instructions keep their counters, if all the rest can take turns on the others.
static bool plan_around_pinned(struct counter_plan *plan, const size_t *members)
{
	SCOPED(array_free) size_t *pinned = NULL;
	SCOPED(array_free) size_t *waiting = NULL;
	size_t first_group = arrlenu(plan->groups);
	FOR_EACH(member, members) {
		const struct event *event = &plan->list->events[*member];
		bool is_basic = event_is_generic(event, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES) ||
				event_is_generic(event, PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS);
		arrput(*(is_basic && event->is_default && !event->group ? &pinned : &waiting), *member);
	}
	if (!pinned || !waiting || plan->list->has_passes || place(plan, pinned))
		return false;
	plan->groups[first_group].is_pinned = true;
	bool fits = true;
	while (fits && arrlen(waiting)) {
		SCOPED(array_free) size_t *bundle = take_bundle(plan->list, &waiting);
		fits = !place(plan, bundle);
	}
	while (!fits && arrlenu(plan->groups) > first_group) {
		arrfree(arrlast(plan->groups).members);
		(void)arrpop(plan->groups);
	}
	return fits;
}

static struct error *plan_core(struct counter_plan *plan)
{
	SCOPED(array_free) size_t *waiting = events_from(plan->list, SOURCE_CORE);
	size_t asked = arrlenu(waiting);
	if (!waiting || !place(plan, waiting))
		return NULL;
	TRY(sift(plan, &waiting));
	if (!arrlen(waiting) || (arrlenu(waiting) < asked && !place(plan, waiting)) ||
	    plan_around_pinned(plan, waiting))
		return NULL;
	while (arrlen(waiting)) {
		SCOPED(array_free) size_t *bundle = take_bundle(plan->list, &waiting);
		TRY(place_bundle(plan, bundle));
	}
	return NULL;
}

static struct error *leave_out_dead(struct counter_plan *plan)
{
	SCOPED(free) bool *dead = allocate(arrlenu(plan->list->events) + 1, sizeof(bool));
	for (size_t i = arrlenu(plan->groups); i--;) {
		if (plan->groups[i].on_core)
			liveness_sift(plan->list, &plan->groups[i].members, dead);
		if (!arrlen(plan->groups[i].members)) {
			arrfree(plan->groups[i].members);
			arrdel(plan->groups, i);
		}
	}
	for (size_t i = 0; i < arrlenu(plan->list->events); i++)
		plan->countable[i] &= !dead[i];
	return liveness_report(plan->list, dead, &plan->notes);
}

static bool has_core_events(const struct event_list *list)
{
	SCOPED(array_free) size_t *events = events_from(list, SOURCE_CORE);
	return events && list->cores.count;
}

static void find_only_core(struct counter_plan *plan)
{
	FOR_EACH(event, plan->list->events) {
		const struct core_pmu *core = event_only_core(plan->list, event);
		if (core && plan->only_core && core != plan->only_core) {
			plan->only_core = NULL;
			return;
		}
		plan->only_core = core ? core : plan->only_core;
	}
}

struct error *counter_plan_create(const struct event_list *list, struct counter_plan **out)
{
	SCOPED(counter_plan_destroy) struct counter_plan *plan = NEW(struct counter_plan);
	struct perf_event_attr switches = switch_records_attr();
	plan->list = list;
	plan->value_count = arrlenu(list->events);
	plan->countable = allocate(plan->value_count + 1, sizeof(bool));
	memset(plan->countable, true, plan->value_count);
	int fd = arrlen(list->events) ? kernel_open_event(&switches, 0, -1) : -1;
	plan->can_see_switches = fd >= 0;
	if (fd >= 0)
		arrput(plan->held, fd);
	else if (arrlen(list->events))
		plan->refusal = refusal_of_everything();
	TRY(plan_software(plan));
	TRY(plan_singles(plan));
	SCOPED(kernel_close_event) int holder = has_core_events(list) ? counter_hold_pmu() : -1;
	TRY(plan_core(plan));
	TRY(leave_out_dead(plan));
	FOR_EACH(group, plan->groups) {
		group->times = plan->value_count;
		plan->value_count += group->on_core ? 2 : 0;
	}
	find_only_core(plan);
	*out = TAKE(plan);
	return NULL;
}

void counter_plan_destroy(struct counter_plan *plan)
{
	if (!plan)
		return;
	FOR_EACH(group, plan->groups)
		arrfree(group->members);
	FOR_EACH(fd, plan->held)
		kernel_close_event(*fd);
	arrfree(plan->groups);
	arrfree(plan->held);
	strings_free(plan->notes);
	error_free(plan->refusal);
	free(plan->countable);
	free(plan);
}

const struct counter_group *counter_plan_pinned(const struct counter_plan *plan)
{
	FOR_EACH(group, plan->groups)
		if (group->is_pinned)
			return group;
	return NULL;
}

const struct counter_group **counter_plan_pass(const struct counter_plan *plan, size_t pass, size_t thread)
{
	const struct counter_group **groups = NULL;
	size_t number = 0;
	FOR_EACH(group, plan->groups)
		if (group->on_core && (!pass || ++number == pass))
			arrput(groups, group);
	size_t first = groups && (*groups)->is_pinned;
	for (size_t turns = arrlenu(groups) > first ? thread % (arrlenu(groups) - first) : 0; turns; turns--) {
		const struct counter_group *moved = groups[first];
		arrdel(groups, first);
		arrput(groups, moved);
	}
	return groups;
}

bool counter_group_runs_on(const struct counter_plan *plan, const struct counter_group *group, size_t kind)
{
	const struct core_pmu *only = event_only_core(plan->list, &plan->list->events[*group->members]);
	return !only || only == &plan->list->cores.each[kind];
}

size_t counter_plan_core_groups(const struct counter_plan *plan)
{
	size_t count = 0;
	FOR_EACH(group, plan->groups)
		count += group->on_core;
	return count;
}
