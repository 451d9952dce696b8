// Events: from what the user typed to what perf_event_open takes.
#pragma once

#include "counter/pmu.h"

enum event_source {
	SOURCE_SOFTWARE,    // Tracepoints and breakpoints too: they share a group, and never take turns.
	SOURCE_SWITCHES,    // Context switches, which are read from a ring, as the counter needs privileges.
	SOURCE_TRANSLATION, // Counted by perforate's copy of the code, and not by the kernel.
	SOURCE_CORE,	    // The CPU's counters.
	SOURCE_OTHER,	    // Another PMU, such as msr.
};

#define EVENT_TYPE_TRANSLATED UINT32_MAX // No CPU has it. Its config is an enum code_event.
#define TRANSLATED_EVENTS "instructions,branches,rep-steps"

struct event {
	char *key; // As typed.
	char *canonical;
	char *symbol; // What a breakpoint watches, if not an address.
	struct perf_event_attr attr;
	enum event_source source;
	unsigned group;	 // Not 0: the user has put it in a group with the others of this number.
	unsigned bundle; // Not 0: it is wanted in one group with the others of this number, if they fit.
	bool required;	 // Named by the user, so that it is an error if it cannot be counted.
	bool hidden;
	bool is_default;
};

// Where events count unless a modifier says otherwise.
struct privilege {
	bool kernel, hypervisor, exclude_user;
};

struct event_list {
	struct event *events; // array
	struct privilege privilege;
	struct core_pmus cores;
	unsigned last_group;
	bool translates;       // TRANSLATED_EVENTS are counted so.
	bool simulates;	       // The sim-* events can be counted.
	bool replaces_default; // Some -e or -g did not start with +.
	bool has_passes;       // Groups that do not fit together get a run each.
};

void event_list_init(struct event_list *list, struct privilege privilege);
void event_list_release(struct event_list *list);
// Adds what one -e gives; with `as_group`, one -g. Events that are there already are merged.
MUST_CHECK struct error *event_list_parse(struct event_list *list, const char *text, bool as_group);
// Adds one event that a formula needs. *out is valid until the list grows.
MUST_CHECK struct error *event_list_need(struct event_list *list, const char *name, struct event **out);
// Adds a hidden event of one kind of core, under its maker's name.
void event_list_add_raw(struct event_list *list, const char *name, const struct core_pmu *core, uint64_t config,
			unsigned bundle);
// Puts the default events in front, unless the user has replaced them.
void event_list_finish(struct event_list *list);

// One event with its modifiers. On success the caller releases *out.
MUST_CHECK struct error *event_parse(const struct event_list *list, const char *text, struct event *out);
void event_release(struct event *event);

// Where reading it is costly, it is still read for every call.
static inline bool event_is_named(const struct event *event)
{
	return event->required || !event->is_default;
}
bool event_is_clock(const struct event *event);
bool event_is_generic(const struct event *event, uint32_t type, uint64_t config);
// On a hybrid CPU, the one kind of core that has this event. NULL if all have.
const struct core_pmu *event_only_core(const struct event_list *list, const struct event *event);
// As the event is opened for `core`, which may be NULL.
struct perf_event_attr event_attr_on(const struct event_list *list, const struct event *event,
				     const struct core_pmu *core);

struct event_set {
	const char *name, *members;
};
extern const struct event_set event_sets[]; // Ends with a NULL name.
