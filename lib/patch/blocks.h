// A thread's block: giving it one, keeping it informed, and taking its account back.
#pragma once

#include "patch/state.h"

// False, with the thread's refusal set, if it has to trap.
bool block_give(struct thread *thread);
// Before it runs: tells it what its stops have cost, and its signal mask.
void block_publish(struct thread *thread);
// At the first instruction of a signal handler.
void block_note_handler(struct thread *thread);
// From now on it accounts in perforate. It must not be in a stub or the runtime, unless it is dead.
void block_recall(struct thread *thread);
// The same for a thread that goes on with traps. `reason` is static text.
void block_refuse(struct thread *thread, const char *reason);
// For the last thread of an address space: takes what its threads have shared.
void blocks_recall_space(struct thread *thread);
// With `thread`, from the program too.
void blocks_unmap(struct patch_space *own, struct thread *thread);
