// How stubs find their thread's block: through a register of perforate's own where the CPU has one to spare, and
// otherwise by looking the thread pointer up in a directory, which a forked child gets empty.
#pragma once

#include "patch/state.h"

// Settles where stubs will look, unless that has been done.
bool directory_choose(struct thread *thread);
// These three return NULL, or why stubs cannot find the thread's block. The first is called before it gets one, and the
// second when it has. The third is for each later trap: a thread pointer can change, as when a program sets up TLS.
const char *directory_prepare(struct thread *thread);
const char *directory_enter(struct thread *thread);
const char *directory_renew(struct thread *thread, bool stub_has_trapped);
void directory_withdraw(struct thread *thread);
// For a new thread and for its parent. While two threads have the same pointer, 0 included, neither is listed.
void directory_note_pointer(struct thread *thread);
// Clears a way to a block that the thread has inherited, or must not keep.
void directory_disown(struct thread *thread);
void directory_unmap(struct thread *thread);
