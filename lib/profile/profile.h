// The result of a measurement. A number that was not measured is NaN. Every string and array belongs to the profile.
#pragma once

#include "base/containers.h"
#include "base/error.h"
#include "profile/code.h"
#include "profile/histogram.h"
#include "profile/samples.h"
#include "profile/slow_calls.h"
#include "profile/tree.h"

#include <math.h>
#include <stdio.h>

#define WHOLE_RUN_NAME "(program)"
#define OTHER_KEYS_NAME "(others)"
#define SET_UP_NOTE "all its rounds had the same number of iterations, so its figures include its set-up"
#define PROBE_COST_NOTE "the probes cost over a tenth of this region, so its times are rough"

enum mark {
	MARK_SCALED = 1,
	MARK_APPROXIMATE = 2,
	MARK_PARTIAL = 4,
	MARK_DISTORTED = 8,
	MARK_UNAVAILABLE = 16,
};
enum { MARK_COUNT = 5 };
enum { MOST_GROUPS = 1000 };			 // Of a region, apart from OTHER_KEYS_NAME.
extern const char *const mark_names[MARK_COUNT]; // By bit number.

enum region_status { STATUS_MEASURED, STATUS_NEVER_CALLED, STATUS_NEVER_LOADED, STATUS_NOT_FOUND, STATUS_COUNT };
extern const char *const status_names[STATUS_COUNT];

struct profile_event {
	char *key; // As the user typed it.
	char *canonical;
	char *unit;   // "ns" or "count".
	char *method; // How it was obtained.
	bool hidden;  // Counted only for a formula.
};

// What one event came to in one region.
struct figure {
	double total, self, min, p50, p99, max;
	double counted;		   // The share of the time for which a scaled event was on a counter.
	double sampled;		   // The share of the calls for which a scaled event was read.
	double rank_min, rank_max; // After a merge: the least and the greatest total of one profile.
	unsigned marks;
	struct histogram histogram;
	double *runs;				// array: each run's total, after --repeat
	double *p50_runs, *p99_runs, *max_runs; // arrays, likewise
};

struct thread_result {
	double pid, tid, calls, outermost;
	char *name;
	double *totals, *selves; // arrays, by event
};

struct region_result {
	char *name;
	char *pattern;	    // The glob that matched it, or NULL.
	char *slowest_rank; // After a merge: the profile in which it took longest.
	char *location;	    // Or NULL.
	char **files;	    // array
	char **aliases;	    // array: functions that share its body
	char **notes;	    // array: why it has its marks, and what else a reader must know
	enum region_status status;
	double calls, outermost, unwound, unfinished, migrated;
	double skipped, inlined_copies;
	double probe_time;	  // Taken out of its time.
	double trapped_crossings; // Of its own sites, and of other probes while it was open: those that stopped the
				  // thread.
	double slowest_call, slowest_tid; // Outermost calls are numbered from 1, as they begin.
	double *call_runs;		  // array: each run's calls, after --repeat
	struct figure *figures;		  // array, by event
	struct thread_result *threads;	  // array
	struct code_function *functions;  // array, the costliest first. Only after --count.
	struct code_context *contexts;	  // array. Only after --count.
	bool contexts_are_cut;	  // Small ones are summed in their parents. Calls and inclusive costs are exact.
	bool callers_are_missing; // Some stacks went on where their callers were not seen, so `inclusive` is too low.
	struct off_cpu off_cpu;
	char *by, *per;		    // The values of --by and --per, or NULL.
	double units;		    // The sum of `per` over the outermost calls.
	double *unit_runs;	    // array: each run's units, after --repeat
	double calls_without_units; // Outermost calls whose `per` could not be read.
	// array: the outermost calls by their value of `by`. Each is named by its key, and has no groups of its own.
	struct region_result *groups;
	struct slow_call *slowest; // array: the slowest first
	double slowest_wanted;	   // The N of --slowest.
	// Of a benchmark: the iterations of its longest round. Its figures are then those of one iteration.
	double iterations;
};

struct profile_file {
	char *path, *build_id;
};

struct profile_metric {
	char *name, *formula;
};

struct profile {
	char *producer, *engine, *scope, *started;
	char *cpu, *kernel, *architecture;
	char *harness; // The benchmark framework that the program has, or NULL.
	char *rank;    // Of an MPI or Slurm job, or NULL.
	double ranks;  // How many profiles it is the sum of.
	char *topdown; // The name of the formulas that its events are for, or NULL.
	double topdown_level;
	double cpus, exit_status, elapsed, run_count;
	double stop_cost, stub_cost;	// Nanoseconds that were subtracted for each.
	char *counter_reads;		// How the CPU's counters were read, or NULL.
	double read_cost;		// Nanoseconds that it adds to a call.
	char **trapping_sites;		// array of "ADDRESS@FILE: why"
	char **command;			// array
	char **notes;			// array
	struct profile_file *files;	// array
	struct profile_metric *metrics; // array
	struct profile_event *events;	// array; time comes first
	struct region_result *regions;	// array
	struct tree_node *tree;		// array
	struct samples *samples;	// Or NULL.
	struct cache_model caches;	// Of --simulate.
};

struct profile *profile_create(void);
void profile_destroy(struct profile *profile); // Accepts NULL.
DEFINE_SCOPED(profile_destroy, struct profile *)

// These keep every region's figures in step with the events. What they add is unmeasured.
size_t profile_add_event(struct profile *profile, struct profile_event event); // Copies the strings.
struct region_result *profile_add_region(struct profile *profile, const char *name);
struct region_result *region_add_group(struct region_result *region, const char *key);
struct thread_result *region_add_thread(struct region_result *region);
struct region_result region_unmeasured(const char *name, size_t event_count); // One that belongs to no profile.
void region_result_release(struct region_result *region);
void region_forget_runs(struct region_result *region); // Keeps the medians.

static inline bool region_is_benchmark(const struct region_result *region)
{
	return region && !isnan(region->iterations);
}
bool profile_has_benchmarks(const struct profile *profile);    // Whether it was measured with --benchmarks.
bool region_keeps_slowest(const struct region_result *region); // Whether it was measured with --slowest.
// By canonical name, or else by key. -1 if it is absent.
ptrdiff_t profile_find_event(const struct profile *profile, const char *name);
// NULL if it is absent, or if `path` is NULL.
const struct profile_file *profile_find_file(const struct profile *profile, const char *path);
void profile_add_files(struct profile *into, const struct profile *from); // Those that it lacks.
// Whether it was counted in software. That distorts all the other events of the run.
bool event_is_translated(const struct profile_event *event);
bool event_is_simulated(const struct profile_event *event);
bool profile_is_translated(const struct profile *profile);
void figure_set_percentiles(struct figure *figure); // From its histogram, min and max.

// Whether a deterministic program repeats the count exactly, so that one run tells it.
bool event_name_is_work(const char *canonical);

// A map from names to the regions of a profile, which must not change meanwhile.
struct region_lookup {
	char *key;
	struct region_result *value;
};
struct region_lookup *region_lookup_create(const struct profile *profile);
struct region_result *region_lookup_find(struct region_lookup *lookup, const char *name); // Or NULL.
void region_lookup_free(struct region_lookup *lookup);
DEFINE_SCOPED(region_lookup_free, struct region_lookup *)
