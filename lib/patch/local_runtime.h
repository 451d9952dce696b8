// The runtime inside perforate, around an empty function, with what the program would have.
#pragma once

#include "counter/counters.h"
#include "patch/state.h"

struct local_runtime {
	struct runtime_block *block;
	struct runtime_space *space;
	const uint8_t *quiet, *slow; // Functions with a stub at each end.
	struct counters *counters;   // Of perforate's own thread.
	uint64_t *values;	     // Room for the plan's.
	struct local_memory *memory;
	uint64_t blocks;
};

// NULL if perforate may not run code that it writes. There is one at a time, as it has signal handlers.
struct local_runtime *local_runtime_create(const struct patch_run *run, const struct tracee *tracee);
void local_runtime_destroy(struct local_runtime *local); // Accepts NULL.
DEFINE_SCOPED(local_runtime_destroy, struct local_runtime *)
// Opens a group of the CPU's counters, and maps them unless they are read at stops. Returns 0 or an errno.
int local_runtime_add_group(struct local_runtime *local, const struct patch_run *run, const struct counter_plan *plan,
			    const struct counter_group *group, size_t kind);
void local_runtime_call(const struct local_runtime *local, const uint8_t *function, size_t count);

// Of one crossing, in fine time.
struct crossing_times {
	uint64_t whole, unsubtracted;
};
struct crossing_times local_runtime_time(const struct local_runtime *local, const uint8_t *function,
					 uint32_t until_work_is_timed, size_t calls);
