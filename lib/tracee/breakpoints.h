// A trap stays in place while threads pass it: each runs a relocated copy of the instruction, so none slips by.
#pragma once

#include "arch/sample.h"
#include "tracee/thread.h"

// NULL if the code there cannot be probed.
struct breakpoint *breakpoint_plant(struct thread *thread, uint64_t address);
// The same without a word to the engine, which is the only caller.
struct breakpoint *breakpoint_plant_trap(struct thread *thread, uint64_t address);
// At the first hit of one that `may_be_relocated`.
void breakpoint_read_relocated(struct thread *thread, struct breakpoint *breakpoint);
void breakpoint_unplant(struct thread *thread, struct breakpoint *breakpoint);
// Where the thread goes on after the trap.
uint64_t breakpoint_way_past(struct thread *thread, struct breakpoint *breakpoint);
// Moves a thread that is in relocated code to the original. Returns the breakpoint that it will hit again, or NULL.
struct breakpoint *breakpoint_leave_slot(struct thread *thread);
// For code that has been unmapped.
void breakpoints_forget(struct address_space *space, struct span span);
// Makes a forked child's memory agree with its records, for those that changed after `generation`.
void breakpoints_rewrite_since(struct thread *thread, uint64_t generation);
// Plants a breakpoint that stays until the thread has come there and said so.
bool breakpoint_expect(struct thread *thread, uint64_t address);
void breakpoint_arrived(struct thread *thread, uint64_t address);
// The same for the return from an mmap of `size` bytes of code.
void breakpoint_expect_mmap(struct thread *thread, uint64_t return_address, uint64_t size);
// Tells the user, once, why an engine has left it a trap.
void breakpoint_note_trap(struct thread *thread, struct breakpoint *breakpoint, const char *reason);

// For a sampler: moves a frame at `offset` in relocated code to the original. False if that has no such place.
bool relocated_find_original(const struct relocated *code, uint64_t offset, struct frame_registers *frame);
