// The traced program, with all its processes, for the length of one run.
#pragma once

#include "account/account.h"
#include "meter/calibration.h"
#include "region/regions.h"
#include "trace/modules.h"

// With no specs, the account gets these two regions: the whole run, and each thread's share of it.
enum { REGION_WHOLE_RUN, REGION_EACH_THREAD };

// All of it is borrowed.
struct tracee_options {
	struct region_set *regions;
	struct module_cache *modules;
	struct call_sites *call_sites;
	struct account *account; // Its channels after the first two are the plan's values.
	const struct counter_plan *plan;
	size_t pass;	    // As for counters_open.
	bool process_scope; // Events are summed over the threads of a process.
	bool names_threads;
	const struct engine_ops *engine;   // NULL for traps alone.
	struct block_counts *block_counts; // For the count engine to fill.
	struct cache_model caches;	   // For it to simulate.
	bool drains_early;		   // Calls that threads have recorded are announced without waiting for a stop.
	bool streams_calls;		   // Each call must be accounted for as it ends.
	bool is_script;			   // The first executable is only the program's interpreter.
	// Called once, when the first program's libraries are loaded and none of its code has run.
	void (*on_started)(void *context);
	void (*on_load)(void *context, const struct binary *bin);
	void (*on_problem)(void *context, const char *text);
	void (*on_trap)(void *context, const char *site_and_reason); // Where patches are wanted.
	void *context;
};

// Counts by channel.
struct totals {
	uint64_t *channels;
	bool *missing;
};

struct thread;

struct tracee {
	struct tracee_options options;
	const struct engine_ops *engine; // Never NULL.
	bool lacks_user_reads;		 // The engine could not work for that reason.
	void *engine_state;
	struct calibration *calibration;
	size_t channel_count;
	bool was_attached, lost_records, left_process;
	bool wants_ticks;
	uint32_t *whole_run_regions; // array
	bool whole_run, has_program, has_started, releasing, hurrying;
	struct {
		const struct binary *key;
		struct hook_site *value;   // array
	} * hooks;			   // map
	const struct site **aliases_known; // array
	const char **missed;		   // array, by region: why calls may be missing, or NULL
	double shortest_late_wait;	   // As prober_shortest_late_wait has it.
	struct account_thread *run;	   // Holds REGION_WHOLE_RUN.
	struct totals run_totals;
	pid_t first_tid;
	uint64_t last_end;
	struct address_space *attaching; // Until all its threads have stopped.
	// Looks for files that the loader has mapped and has yet to announce.
	void (*rescan)(struct thread *thread);
};

void tracee_init(struct tracee *tracee, const struct tracee_options *options);
void tracee_release(struct tracee *tracee);
void tracee_problem(struct tracee *tracee, const char *format, ...) PRINTF_LIKE(2, 3);
// Marks the regions of a site that threads may pass unseen. `cause` must outlive the tracee.
void tracee_miss_site(struct tracee *tracee, const struct site *site, const char *cause);
// What the program has recorded in shared memory cannot be true.
void tracee_lose_records(struct tracee *tracee);

struct totals totals_create(const struct tracee *tracee);
void totals_release(struct totals *totals);
