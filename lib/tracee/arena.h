// Memory in the program for relocated instructions. It is only ever readable and executable there.
#pragma once

#include "tracee/thread.h"

bool arena_ensure_near(struct thread *thread, struct span code);
// 0 if no room can be had near it.
uint64_t arena_take_slot(struct thread *thread, uint64_t address);
// Slots in a row, for a patch. 0 if there are none to spare.
uint64_t arena_take_room(struct thread *thread, uint64_t address, size_t size);
void arena_free_slot(struct address_space *space, uint64_t slot);
// The address of the breakpoint whose slot holds `pc`, or 0.
uint64_t arena_owner(const struct address_space *space, uint64_t pc);
bool arenas_hold(const struct address_space *space, uint64_t address);
// These are 0 while there is no arena.
uint64_t arena_empty_interval(const struct address_space *space);
uint64_t arena_empty_interval_trap(const struct address_space *space);
uint64_t arena_scratch(const struct address_space *space); // Room for a struct signal_action.
void arenas_unmap(struct thread *thread);
void arenas_forget_unmapped(struct address_space *space, const struct mapping *mappings);
// Fills the unused part of the arena near a library. A copy of the library's code lies close to it, so the jumps in
// that copy lead close to their patches.
void arena_fill_with_traps(struct thread *thread, struct span code);
