// Marks the regions whose code the program may have run without their probes.
#pragma once

#include "tracee/thread.h"

// For a second mapping of a loaded file, which has been there for some time.
void audit_miss_mapping(struct thread *thread, const struct module *module);
// For probes that are no longer in memory.
void audit_probes(struct thread *thread);
