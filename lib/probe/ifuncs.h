// Finds the bodies that ifunc resolvers choose: by watching them return, or, if they ran before they could be probed,
// in the slots where the loader has put their answers.
#pragma once

#include "tracee/thread.h"

void ifuncs_read_resolved(struct thread *thread);
void ifuncs_resolver_called(struct thread *thread, uint64_t address);
void ifuncs_check_return(struct thread *thread, uint64_t address);
void ifuncs_find_aliases(struct thread *thread, const struct breakpoint *breakpoint);
