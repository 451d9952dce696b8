// The patch engine: jumps to stubs take the place of breakpoints.
#pragma once

#include "tracee/engine.h"

extern const struct engine_ops patch_engine;
