// Work that went from one function to another, as when one is inlined, outlined or renamed.
#pragma once

#include "compare/functions.h"

// What each of `functions` gained so, which adds up to 0. Each side's counts are divided by its divisor. The caller
// frees the result.
double *moves_between(const struct function_change *functions, enum code_event work, const double divisors[2]);
