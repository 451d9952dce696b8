// The runtime inside perforate, around an empty function, with what the program would have.
#pragma once

#include "counter/counters.h"
#include "patch/state.h"

struct trial {
	struct runtime_block *block;
	struct runtime_space *space;
	const uint8_t *quiet, *slow; // Functions with a stub at each end.
	struct counters *counters;   // Of perforate's own thread.
	uint64_t *values;	     // Room for the plan's.
	struct trial_memory *memory;
	uint64_t blocks;
};

// NULL if perforate may not run code that it writes. There is one at a time, as it has signal handlers.
struct trial *trial_create(const struct patch_run *run, const struct tracee *tracee);
void trial_destroy(struct trial *trial); // Accepts NULL.
DEFINE_SCOPED(trial_destroy, struct trial *)
// Opens a group of the CPU's counters, and maps them unless they are read at stops. Returns 0 or an errno.
int trial_add_group(struct trial *trial, const struct patch_run *run, const struct counter_plan *plan,
		    const struct counter_group *group, size_t kind);
void trial_call(const struct trial *trial, const uint8_t *function, size_t count);

// Of one crossing, in fine time.
struct crossing_times {
	uint64_t whole, unsubtracted;
};
struct crossing_times trial_time(const struct trial *trial, const uint8_t *function, uint32_t until_work_is_timed,
				 size_t calls);
