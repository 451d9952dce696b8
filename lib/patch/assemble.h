// Writes the code of a patch into the program: each moved instruction, after a stub if it has a probe, and then what
// the stubs tell the runtime.
#pragma once

#include "patch/state.h"
#include "region/window_plan.h"

// Whether a thread that passes it must go through the runtime.
bool breakpoint_needs_stub(const struct breakpoint *breakpoint); // Accepts NULL.
// Puts the runtime into the program, unless it is there.
bool assemble_runtime(struct thread *thread);
// Nothing leads to the patch yet. `bias` is added to the group's addresses. NULL, with *reason set, if it cannot be
// made.
struct patch *assemble_patch(struct thread *thread, const struct window_group *group, uint64_t bias,
			     const char **reason);
