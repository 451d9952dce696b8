// The parts of the self-test that compare counts with those that the code must give. Each adds to an array.
#pragma once

#include "measure/check.h"

void check_counts(struct check **checks);
void check_faults(struct check **checks);
void check_switches(struct check **checks);
void check_turns(struct check **checks);
void check_cores(struct check **checks);

// Those of a kind of core on which this process may run. False if there are none.
bool usable_cpus(const struct core_pmu *core, cpu_set_t *out);
