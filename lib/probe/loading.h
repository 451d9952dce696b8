// Follows the files of an address space as they come and go, and plants their sites.
#pragma once

#include "tracee/thread.h"

// After an exec, or on attaching. False if the executable cannot be measured.
bool space_load_first(struct thread *thread, bool is_running);
void space_forget_unmapped(struct thread *thread, const struct mapping *mappings);
void space_loader_called(struct thread *thread);
void space_rescan(struct thread *thread);
// The program has just mapped a file there for itself, as code.
void space_code_mapped(struct thread *thread, struct span span);
// The last look at a space that is about to end or be let go. Marks the regions whose code has run without probes.
void space_audit(struct thread *thread);
