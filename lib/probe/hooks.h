// Probes in the loader, the C library and the unwinder, which tell what sites alone cannot.
#pragma once

#include "tracee/thread.h"

void hooks_run(struct thread *thread, uint64_t address, unsigned hooks);
// At each breakpoint: takes in the code that the thread has mapped, if this is where mmap returns to.
void hooks_check_mmap_return(struct thread *thread, uint64_t address);
