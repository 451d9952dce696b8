// Copies what is open in the program to a thread in perforate, which can then end it or go on with it. Each function
// is false if what it reads cannot be true.
#pragma once

#include "account/view.h"

// Its clock, and the stacks that are its alone. *current is set to the id of the one that it is on.
bool adopt_thread(struct account_thread *thread, const struct memory_view *view, uint64_t address, uint64_t *current);
// The stacks that the threads of a family share.
bool adopt_stacks(struct account_thread *thread, const struct memory_view *view, uint64_t family, uint64_t current);
