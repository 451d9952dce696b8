// The benchmark frameworks that are known, and where each runs a round: one call of a benchmark, for a number of
// iterations that the framework has chosen.
#pragma once

#include "binary/binary.h"
#include "measure/options.h"

// The label of the region that is a round. The other regions are its context, and only tell what it is.
#define ROUND_LABEL "round"

struct harness {
	const char *title;
	const char *name, *arguments, *iterations; // Each is REGION:VALUE. Only `arguments` may be NULL.
	const char *own_benchmark;		   // One that the framework runs for itself, or NULL.
	bool context_comes_first;		   // Otherwise it is around its rounds.
	bool rounds_have_set_up;
	bool rounds_only_grow;	  // So a shorter round begins another benchmark, even under the same name.
	const char *build_advice; // How to build a program in which the regions and values can be found.
};

// NULL if the program is no benchmark suite.
const struct harness *harness_of(struct binary *program);

// What to measure in one program, to see its rounds.
struct round_probes {
	const struct harness *harness;
	char **specs;		     // array
	const char *warning;	     // Of what will make the figures noisy, or NULL.
	struct value_option *values; // array
};
// Release *out even after an error.
MUST_CHECK struct error *round_probes_find(const struct measure_options *options, struct round_probes *out);
void round_probes_release(struct round_probes *probes);
