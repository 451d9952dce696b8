// The count engine: threads run translated code, which counts its own instructions, while they have a region open.
#pragma once

#include "tracee/engine.h"

extern const struct engine_ops count_engine;
