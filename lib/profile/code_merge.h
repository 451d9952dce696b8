// The sum of the counted code of two profiles.
#pragma once

#include "profile/code.h"

// Adds copies to the array *into. Blocks that the two cut differently are cut wherever either does.
void code_functions_merge(struct code_function **into, const struct code_function *from);
