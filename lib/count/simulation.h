// The simulation's models of a run's paths, and its numbers for their instructions.
#pragma once

#include "count/paths.h"
#include "simulate/simulator.h"

// In the sparse counts of what instructions have cost, each has so many, of which the first are the simulated events.
enum { COSTS_PER_INSTRUCTION = 8 };
_Static_assert((int)SIM_EVENT_COUNT <= COSTS_PER_INSTRUCTION, "an instruction's costs lie in one chunk");

// Most paths are never taken, so a model is made when it is first needed. The table keeps it.
const struct path_model *simulation_model(struct path_table *table, uint32_t path);
