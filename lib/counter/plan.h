// Which events are opened together on each thread. Every group of a plan has been seen to run.
#pragma once

#include "counter/event.h"

struct counter_group {
	size_t *members; // array of indices of events
	bool on_core;	 // So it may have to take turns with others.
	bool is_pinned;	 // It keeps its counters while the others take turns.
	size_t times;	 // On the core, where its enabled time is among the values; its running time follows.
};

struct counter_plan {
	const struct event_list *list; // Borrowed.
	struct counter_group *groups;  // array
	bool *countable;	       // By event.
	size_t value_count;	       // One for each event, and then the times of the groups.
	bool can_see_switches;
	struct error *refusal;		  // Why perf_event_open fails altogether, or NULL.
	char **notes;			  // array: what was left out, and why
	const struct core_pmu *only_core; // On a hybrid CPU, the one kind of core for which there are specific events.
	int *held;			  // array of descriptors
};

// Fails if an event that the user named cannot be counted.
MUST_CHECK struct error *counter_plan_create(const struct event_list *list, struct counter_plan **out);
void counter_plan_destroy(struct counter_plan *plan); // Accepts NULL.
DEFINE_SCOPED(counter_plan_destroy, struct counter_plan *)
size_t counter_plan_core_groups(const struct counter_plan *plan);
const struct counter_group *counter_plan_pinned(const struct counter_plan *plan); // Or NULL.
// An array of the core groups that a run opens: all, or with `pass` above 0 only that one. The kernel gives the first
// turn to the group that was opened first, and short threads get no other, so `thread` rotates those that take turns.
const struct counter_group **counter_plan_pass(const struct counter_plan *plan, size_t pass, size_t thread);
// `kind` is an index into the list's cores.
bool counter_group_runs_on(const struct counter_plan *plan, const struct counter_group *group, size_t kind);

// Whether this event alone can be counted; if not, why.
MUST_CHECK struct error *event_try(const struct event_list *list, const struct event *event);
// The event that writes a record at each context switch.
struct perf_event_attr switch_records_attr(void);
// An event that counts nothing, or -1. On x86 the kernel sets up buffers for every CPU when the machine's first
// hardware event opens, and frees them with the last, so one is held through a series of trials.
int counter_hold_pmu(void);
