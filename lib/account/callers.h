// The stack of a call that is ending. The frames of its callers are as they were when it began, so only a call that
// has turned out to be slow is unwound.
#pragma once

#include "account/state.h"

// `first` is the value of its SLOT_CALL_SITE, as a record has it.
void callers_find(struct account_thread *thread, const struct stack *stack, const struct activation *activation,
		  struct value first, struct kept_call *kept);
