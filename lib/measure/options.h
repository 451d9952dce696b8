// What is to be measured, and who is told as it goes.
#pragma once

#include "account/account.h"
#include "counter/plan.h"
#include "region/value_options.h"
#include "sample/sampler.h"

#include <sched.h>

#define PERFORATE_VERSION "0.1.0"

enum engine { ENGINE_AUTO, ENGINE_PATCH, ENGINE_TRAP };

struct progress_report {
	double seconds;
	size_t threads;
	uint64_t calls;
	const char *busiest; // A region, or NULL.
};

// Each may be NULL.
struct measure_listener {
	void (*on_notice)(void *context, const char *text);
	void (*on_load)(void *context, const struct binary *bin);
	void (*on_start)(void *context); // The program is loaded, and its names have been checked.
	void (*on_call)(void *context, const char *region, const struct ended_call *call);
	// A few times a second; and with NULL when the run ends or is suspended.
	void (*on_progress)(void *context, const struct progress_report *progress);
	void *context;
};

// All of it is borrowed.
struct measure_options {
	char *const *command; // Ends with NULL. NULL to attach.
	pid_t *pids;	      // array
	bool with_children;   // The descendants that those have already are attached to as well.
	double duration;      // Of an attach, in seconds; 0 for no limit.
	char **specs;	      // array
	const char *delimiter;
	bool exclude_clones, ignore_missing;
	bool may_lack_regions; // As one of two builds may.
	const struct counter_plan *plan;
	uint64_t skip;
	struct value_options values;
	bool per_thread, process_scope;
	bool wants_calls_at_once; // Otherwise on_call may come some thousand calls late, which spares stops.
	bool omits_blocks;	  // Counted code is wanted only by function, as for a table.
	enum engine engine;
	struct cache_model caches;
	struct sampling sampling; // None at a frequency of 0. With specs, only while one of them is open.
	const char *input;	  // A file for the program's stdin, or NULL.
	const cpu_set_t *cpus;	  // Or NULL.
	bool fixed_addresses, prefers_fixed_addresses;
	struct measure_listener listener;
};
