// Replaces breakpoints by jumps to stubs. A site starts as a trap, and its function is patched when it is first hit,
// so that code which never runs costs nothing. A patch holds the moved instructions of its window, each after a stub
// if it has a breakpoint.
#pragma once

#include "patch/state.h"

// At a hit: patches the breakpoint, and the other sites of its function, where that is safe.
void patch_breakpoint(struct thread *thread, struct breakpoint *breakpoint);
struct patch_entry patch_entry_for(const struct patch *patch);		    // With a copy of it.
struct patch *patch_around(const struct address_space *space, uint64_t pc); // By its code.
struct patch *patch_over(struct address_space *space, uint64_t address);    // By its window or its trampoline.
const struct patch_step *patch_step_at(const struct patch *patch, uint64_t address);
void patch_suspend(struct thread *thread, struct patch *patch);
void patch_discard(struct thread *thread, struct patch *patch); // Accepts NULL.
void patches_restore_trampolines(struct thread *thread);
void patches_forget(struct address_space *space, struct span span);
// In a forked child, whose memory may or may not have the changes after `generation`.
void patches_undo_since(struct thread *thread, uint64_t generation);
