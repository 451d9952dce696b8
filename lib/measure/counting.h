// From what the user asked to count to a plan that has been tried: events, metrics and top-down together.
#pragma once

#include "counter/plan.h"
#include "metric/topdown.h"
#include "profile/profile.h"

struct event_argument {
	const char *text;
	bool is_group;
};

struct counting_request {
	struct event_argument *events; // array
	char **metrics;		       // array of NAME=FORMULA
	int topdown_level;	       // 0 for none.
	bool in_software;	       // Instructions, branches and rep-steps, by translation.
	bool simulates;		       // With that, the sim-* events.
	bool has_passes;
	struct privilege privilege;
	const cpu_set_t *cpus; // Where the program will run, or NULL.
};

struct counting {
	struct event_list list;
	struct counter_plan *plan;
	struct profile_metric *metrics; // array
	const struct topdown_model *topdown;
	int topdown_level;
	bool pins; // To `cpus`: the events exist on one kind of core only.
	cpu_set_t cpus;
};

MUST_CHECK struct error *counting_create(const struct counting_request *request, struct counting **out);
void counting_destroy(struct counting *counting); // Accepts NULL.
DEFINE_SCOPED(counting_destroy, struct counting *)
// Records in a profile how its derived numbers are computed.
void counting_describe(const struct counting *counting, struct profile *profile);
// The top-down model of this machine's cores, or of those among `cpus`, which may be NULL.
MUST_CHECK struct error *counting_find_topdown(const struct core_pmus *cores, const cpu_set_t *cpus,
					       const struct core_pmu **core, const struct topdown_model **model);
