// Gives breakpoints their patches, in batches: when a file is loaded, and when a thread meets one that is new.
#pragma once

#include "patch/state.h"

// Those of the space's `pending`. Each that cannot have a jump is told why.
void install_pending(struct thread *thread);
// The same for one breakpoint, along with them; or lets the patch that it has go live again.
void install_jump(struct thread *thread, struct breakpoint *breakpoint);
// Where a thread that has hit its trap can cross it. 0 if there is no room for a stub.
uint64_t install_stub(struct thread *thread, const struct breakpoint *breakpoint);
// As breakpoint_plant_trap, where there may be a patch.
struct breakpoint *install_breakpoint(struct thread *thread, uint64_t address);
