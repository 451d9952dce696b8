// The names of values among the other keys or columns of a call.
#pragma once

#include "profile/profile.h"

// The name, after "value:" if an event or a fixed key has it too. The caller frees it.
char *value_key(const struct profile *events, const char *name);
