// Follows the files of an address space as they come and go, and plants their sites.
#pragma once

#include "tracee/thread.h"

// After an exec, or on attaching. False if the executable cannot be measured.
bool space_load_first(struct thread *thread, bool is_running);
void space_forget_unmapped(struct thread *thread, const struct mapping *mappings);
void space_loader_called(struct thread *thread);
void space_rescan(struct thread *thread);
