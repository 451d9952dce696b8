// A process that is attached to may have signal handlers running, or threads of its own making that a signal has
// preempted. They will go on at any instruction, so no jump may hide an address that is on a stack.
#pragma once

#include "patch/state.h"

// For each of its threads, while all are stopped.
void attach_note_stacks(struct thread *thread);
