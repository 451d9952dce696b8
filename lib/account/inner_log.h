// Which regions ran inside a call. A stack logs the calls that end while others are open, and sums them by region only
// when the log is full or a call turns out to be slow.
#pragma once

#include "account/state.h"

// For an activation that is ending inside another.
void inner_log_add(struct account_thread *thread, struct stack *stack, const struct activation *activation);
// Copies up to MOST_INSIDE, the longest first, and returns how many.
uint32_t inner_log_take(struct account_thread *thread, struct stack *stack, const struct activation *activation,
			struct inner_entry *out);
