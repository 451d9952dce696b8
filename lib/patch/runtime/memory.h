// How the runtime gets what it lacks: from perforate, at a stop. Its memory and its ring of calls are in
// account/host.h.
#pragma once

#include "patch/runtime/block.h"

void ask_perforate(struct runtime_block *block, enum runtime_request request, uint64_t first, uint64_t second);
