// One trap, from the stop to the resume.
#pragma once

#include "tracee/thread.h"

// False if the SIGTRAP is the program's own.
bool trap_handle(struct thread *thread, uint64_t time);
