// Checks the engines and this machine's counters together, on work whose counts and bottlenecks are known.
#pragma once

#include "measure/check.h"

// Adds the part of this name to a set of bits; NULL is all of them.
MUST_CHECK struct error *self_test_choose(const char *name, unsigned *parts);
// An array, for checks_free.
struct check *self_test_run(unsigned parts);
