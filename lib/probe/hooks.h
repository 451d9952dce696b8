// Probes in the loader, the C library and the unwinder, which tell what sites alone cannot.
#pragma once

#include "tracee/thread.h"

void hooks_run(struct thread *thread, uint64_t address, unsigned hooks);
