// How stubs find their thread's block: through a register of perforate's own where the CPU has one to spare, and
// otherwise by looking the thread pointer up in a directory, which a forked child gets empty.
#pragma once

#include "patch/state.h"

// Settles where stubs will look, unless that has been done.
bool directory_choose(struct thread *thread);
// Before a thread gets a block. NULL, or why stubs could not find it.
const char *directory_prepare(const struct thread *thread);
bool directory_leads_to_block(struct thread *thread);
// False while another thread has the same pointer, or the same entry.
bool directory_enter(struct thread *thread);
void directory_withdraw(struct thread *thread);
// For a child in the same memory that gets no thread pointer of its own.
void directory_note_sharing(struct thread *parent, struct thread *child);
// Clears a way to a block that the thread has inherited, or must not keep.
void directory_disown(struct thread *thread);
void directory_unmap(struct thread *thread);
