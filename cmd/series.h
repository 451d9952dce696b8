// Runs of one program, or of two in turn.
#pragma once

#include "options.h"

#include "measure/rounds.h"
#include "report/calls/timeline.h"

struct side {
	struct measurer *measurer;
	struct profile **runs;	    // array
	struct round_probes probes; // With --benchmarks.
};

struct series {
	const struct options *options;
	struct counting *counting;
	struct profile *events; // What each run's profile will have, without regions.
	struct side sides[2];
	size_t side_count;
	char **value_names;	  // array
	FILE *each;		  // Takes a row for each call. Or NULL.
	struct timeline timeline; // If it has a stream.
	struct rounds rounds;	  // Of the run that is under way, with --benchmarks.
	bool each_as_csv, is_explained;
	bool was_interrupted; // By a signal to perforate, in the latest run.
};

// Plans the counters and checks the options against them. Release the series even after an error.
MUST_CHECK struct error *series_init(struct series *series, const struct options *options);
void series_release(struct series *series);
// `command` ends with NULL, or is NULL to attach.
MUST_CHECK struct error *series_add_side(struct series *series, char *const *command);
// Stops at the first run that fails, whose status it gives; or 125 if a region was never found.
MUST_CHECK struct error *series_run(struct series *series, int *status);
// The medians of a side's runs, borrowed. NULL if it never ran.
struct profile *series_result(struct series *series, size_t side);
