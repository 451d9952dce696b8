// All that is done with an activation that ends, unless it is quiet and has no details.
#pragma once

#include "account/state.h"

// For one that is quiet, has returned, and is neither skipped nor announced.
void endings_add_detailed(struct account_thread *thread, struct stack *stack, struct activation *activation);
// For any.
void endings_add(struct account_thread *thread, struct stack *stack, struct activation *activation, enum ending ending);
