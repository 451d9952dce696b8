// The command line.
#pragma once

#include "compare/gate.h"
#include "measure/counting.h"
#include "measure/measure.h"
#include "report/annotation/annotation.h"

enum command {
	COMMAND_RUN = 1,
	COMMAND_REPORT = 2,
	COMMAND_COMPARE = 4,
	COMMAND_FUNCTIONS = 8,
	COMMAND_EVENTS = 16,
	COMMAND_DOCTOR = 32,
	COMMAND_ANNOTATE = 64,
	COMMAND_HOT = 128,
};

// Strings are those of argv.
struct options {
	enum command command;
	char **operands; // Ends with NULL.
	size_t operand_count;
	struct measure_options measure;
	struct counting_request counting;
	cpu_set_t cpus;
	struct limit *limits; // array
	char **outputs;	      // array
	const struct format *format;
	struct annotation_request annotation;
	const struct annotation_format *annotation_format;
	const char *sort_key, *prepare, *list, *timeline, *baseline;
	const char *measuring_option; // One that was given and means something only when a program is run.
	uint64_t repeat, warm_up, timeline_limit, measured_count;
	unsigned self_test; // A bit for each part that is wanted.
	bool tree, benchmarks;
	bool each, dry_run, reverse_sort, no_sort, quiet, verbose, help, full_help, version;
};

// argv[0] is skipped. Release `options` even after an error.
MUST_CHECK struct error *options_parse(enum command command, int argc, char **argv, struct options *options);
void options_release(struct options *options);

struct option_summary {
	const char *name;
	char letter;
	const char *value; // In brackets if it is optional; NULL for a flag.
	const char *help;
};
// An array of the command's options, which the caller frees.
struct option_summary *options_of(enum command command);
// A line for each option of the command.
void options_list(enum command command, FILE *stream);
