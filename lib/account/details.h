// A call's values, from its start to its end, and the group and the units that they give.
#pragma once

#include "account/state.h"

void details_begin(struct account_thread *thread, struct stack *stack, struct activation *activation);
// Completes its values, and adds its units to its region and its group. Returns that group, or NULL.
struct region_sums *details_end(struct account_thread *thread, const struct activation *activation, enum ending ending);
// Gives the group the self that its region has gained since the last outermost call.
void details_share_event_selves(struct account_thread *thread, struct region_sums *sums, struct region_sums *group);
// Fills in all of a record's values.
void details_copy_values(struct account_thread *thread, const struct activation *activation, struct value *slots);
