// What a profile says before anything has been measured.
#pragma once

#include "counter/plan.h"
#include "profile/profile.h"

// A profile with the events of `plan`, and no regions.
struct profile *profile_for_plan(const struct counter_plan *plan);
// This process's rank in an MPI or Slurm job, or NULL.
const char *job_rank(void);
