// Where a longjmp will land.
#pragma once

#include "tracee/thread.h"

// Makes the address space's pointer guard one by which `saved`, from a jmp_buf, leads to code. False if none does.
bool pointer_guard_find(struct thread *thread, uint64_t saved);
// For the jmp_buf at `buffer`. 0 if it leads to no code.
uint64_t jump_buffer_target(struct thread *thread, uint64_t buffer);
